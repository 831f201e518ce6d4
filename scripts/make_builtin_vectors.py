"""Computes sgr_keras/graph/builtin/vectors.npz. Run it after changing a built-in graph's names.

    pip install onnxruntime "tokenizers<0.23" && python scripts/make_builtin_vectors.py

Each name is embedded alone, so the vectors know nothing of the hierarchy, by all-MiniLM-L6-v2 (Reimers et
al., Apache-2.0; ONNX conversion by Xenova). All names then share one projection onto principal components.
"""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from sgr_keras.graph.io.builtin import BUILTIN_GRAPHS, VECTORS_FILE, builtin_hierarchy
from sgr_keras.graph.names import name_key, split_words

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
SIZE = 64
# The projection is fitted to these alone, so that adding a graph changes no vector of the others.
FITTED_TO = ("universal", "voc", "cityscapes", "camvid", "cifar100", "clothing")
RESPELLED = {
    "diningtable": "dining table",
    "driv": "driving",
    "misc": "miscellaneous",
    "mkgs": "markings",
    "playingfield": "playing field",
    "pottedplant": "potted plant",
    "rawmaterial": "raw material",
    "tvmonitor": "tv monitor",
    "waterdrops": "water drops",
}


def embed(phrases: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=REVISION))
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx", revision=REVISION))
    vectors = []
    for phrase in phrases:
        tokens = tokenizer.encode(phrase)
        ids = np.array([tokens.ids], dtype=np.int64)[:, np.array(tokens.attention_mask, dtype=bool)]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(session.run(None, inputs)[0][0].mean(axis=0))
    return unit_length(np.array(vectors))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    phrases = {
        name_key(name): " ".join(RESPELLED.get(word, word) for word in split_words(name))
        for graph in reversed(BUILTIN_GRAPHS)
        for name in builtin_hierarchy(graph).names
    }
    keys = sorted(phrases)
    vectors = embed([phrases[key] for key in keys])
    fitted = np.isin(keys, [name_key(name) for graph in FITTED_TO for name in builtin_hierarchy(graph).names])
    vectors -= vectors[fitted].mean(axis=0)
    _, spread, components = np.linalg.svd(vectors[fitted], full_matrices=False)
    projected = unit_length(vectors @ components[:SIZE].T)
    np.savez_compressed(VECTORS_FILE, keys=keys, vectors=projected.round(3))
    kept = (spread[:SIZE] ** 2).sum() / (spread**2).sum()
    print(f"Wrote {len(keys)} vectors of {SIZE} numbers, which keep {kept:.0%} of the variance.")


if __name__ == "__main__":
    main()
