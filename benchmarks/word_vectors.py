"""Picks 200 names out of a generated text file of a million 300-number vectors (2.3 GB, then deleted).

    python benchmarks/word_vectors.py [--words 1000000] [--peer]

With --peer, gensim reads the first twentieth of the file, since the whole would take it minutes.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from sgr_keras.graph import KnowledgeGraph, with_word_vectors

SIZE = 300


def report(what, start):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{what}: {time.perf_counter() - start:.1f} s, peak of the whole process {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=1_000_000)
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()

    vectors = np.random.default_rng(0).normal(size=(997, SIZE)).round(4)
    rows = [" ".join(f"{number:.4f}" for number in vector) for vector in vectors]
    chosen = np.linspace(0, options.words - 1, 200).astype(int)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.vec")
        with path.open("w") as file:
            file.write(f"{options.words} {SIZE}\n")
            file.writelines(f"word{i} {rows[i % len(rows)]}\n" for i in range(options.words))
        start = time.perf_counter()
        graph = with_word_vectors(KnowledgeGraph.unconnected(f"word{i}" for i in chosen), path)
        report(f"sgr-keras, {options.words:,} words in {path.stat().st_size / 1e9:.1f} GB", start)
        np.testing.assert_allclose(graph.embeddings, vectors[chosen % len(rows)], atol=1e-6)
        if options.peer:
            from gensim.models import KeyedVectors

            start = time.perf_counter()
            KeyedVectors.load_word2vec_format(path, limit=options.words // 20)
            report(f"gensim, the first {options.words // 20:,} words", start)


if __name__ == "__main__":
    main()
