import gzip
import pickle
import sys
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from gensim import downloader
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from scipy import sparse

from sgr_keras import InputError, KnowledgeGraph
from sgr_keras.graph import embed_nodes, from_hierarchy, load_graph, with_word_vectors
from sgr_keras.graph.vectors.walks import random_walks

WORDS = ["Car", "car", "traffic", "light", "wall", "other", "sedan", "edifice", "sign", "symbol", "t-shirt"]
WORDS += ["dining", "table", "café", "Paris", "hot", "dog", "hot_dog"]
TABLE = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype("f"), strict=True))
MADE_OF = {
    "traffic light": ["traffic", "light"],
    "wall-other": ["wall", "other"],
    "car_(sedan)": ["car", "sedan"],
    "building;edifice": ["edifice"],
    "SignSymbol": ["sign", "symbol"],
    "T-Shirt": ["t-shirt"],
    "diningtable": ["dining", "table"],
    "Café": ["café"],
    "paris": ["Paris"],
    "hot dog": ["hot_dog"],
    "dogs": ["dog"],
}


def save_with_gensim(path, **options):
    vectors = KeyedVectors(5)
    vectors.add_vectors(WORDS, list(TABLE.values()))
    vectors.save_word2vec_format(str(path), **options)
    return path


def vectors_of(names, source):
    return with_word_vectors(KnowledgeGraph.unconnected(names), source).embeddings


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("options", [{}, {"binary": True}, {"write_header": False}], ids=str)
def test_every_way_of_writing_a_name_finds_its_words(tmp_path, options, suffix):
    expected = [np.mean([TABLE[word] for word in words], axis=0) for words in MADE_OF.values()]
    path = save_with_gensim(tmp_path / f"vectors{suffix}", **options)
    np.testing.assert_allclose(vectors_of(MADE_OF, path), expected, atol=1e-6)


def test_fasttext_subwords_equal_gensims(tmp_path, caplog):
    model = FastText([WORDS], vector_size=6, min_count=1, bucket=97, epochs=1, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress((tmp_path / "model.bin").read_bytes()))
    names = ["café", "light", "pedestrián"]
    expected = load_facebook_vectors(str(tmp_path / "model.bin"))[names]
    for name in ("model.bin", "model.bin.gz"):
        np.testing.assert_allclose(vectors_of(names, tmp_path / name), expected, atol=1e-6)
    assert "pedestrián (subwords)" in caplog.text


def test_a_missing_name_is_listed_and_gets_a_stated_substitute(tmp_path, caplog):
    tree = from_hierarchy({"qwzx": ["car", "sedan"], "wall": None, "zzyzx": None})
    vectors = with_word_vectors(tree, save_with_gensim(tmp_path / "vectors.vec")).embeddings
    np.testing.assert_allclose(vectors[0], (TABLE["car"] + TABLE["sedan"]) / 2, atol=1e-6)
    np.testing.assert_allclose(vectors[4], vectors[1:4].mean(axis=0), atol=1e-6)
    assert "mean of its neighbours: 'qwzx'" in caplog.text
    assert "mean of all the others: 'zzyzx'" in caplog.text


def test_real_glove_and_fasttext_files(real_data, caplog):
    camvid = with_word_vectors(load_graph("camvid"), real_data / "vectors/glove.6B.50d.subset.vec")
    assert camvid.embeddings.any(axis=1).all()
    assert all(name in caplog.text for name in ("pedestrian", "sidewalk", "bicyclist"))
    path = real_data / "vectors/cocostuff182.fasttext.300d.vec"
    expected = KeyedVectors.load_word2vec_format(str(path)).vectors
    np.testing.assert_array_equal(vectors_of(load_graph("coco-stuff").classes, path), expected)


def test_memory_follows_the_words_wanted(tmp_path):
    path = tmp_path / "large.vec"
    path.write_text("".join(f"w{i} {i}{' 0.125' * 99}\n" for i in range(20_000)))
    tracemalloc.start()
    vectors = vectors_of(["w7", "w19999"], path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert vectors[:, 0].tolist() == [7, 19999]
    assert peak < path.stat().st_size / 20


def test_without_gensim_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    fasttext = tmp_path / "model.bin"
    fasttext.write_bytes((793712314).to_bytes(4, "little"))
    monkeypatch.setitem(sys.modules, "gensim", None)
    for source in (fasttext, "glove-wiki-gigaword-50"):
        with pytest.raises(InputError, match="build_gensim"):
            vectors_of(["car"], source)
    with pytest.raises(InputError, match="build_gensim"):
        embed_nodes(np.ones((3, 3)))
    assert embed_nodes(np.ones((3, 3)), 2, "factorization").shape == (3, 2)


def test_a_downloader_name_is_fetched_by_gensim_and_only_as_a_path(tmp_path, monkeypatch):
    files = {("glove-wiki-gigaword-50", True): save_with_gensim(tmp_path / "glove.gz")}
    monkeypatch.setattr(downloader, "load", lambda name, return_path: files[name, return_path])
    np.testing.assert_allclose(vectors_of(["car"], "glove-wiki-gigaword-50")[0], TABLE["car"])
    with pytest.raises(InputError, match="neither a file"):
        vectors_of(["car"], "glove.6B.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({}), "pickle"),
        (b"3 2\ncar 1 2\n", "cut short"),
        (b"3 2\ncar " + bytes(8), "cut short"),
        (gzip.compress(b"car 1 2\n" * 99)[:-9], "cut short"),
        (b"bus 1 2\ncar 1\n", "'car' does not hold 2"),
        (b"bus 1 2\ncar 1 2 3\n", "'car' does not hold 2"),
        (b"car nan 1\n", "NaN"),
        (b"bus 1 2\n", "none of the names"),
        (b"<html> Not found </html>", "format"),
    ],
    ids=range(9),
)
def test_bad_vector_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=message):
        vectors_of(["car"], tmp_path / "vectors")


def test_walks_follow_the_weights():
    walks = random_walks(sparse.csr_array([[0, 3.0, 1], [1, 0, 0], [0, 0, 0]]), np.random.default_rng(0))
    steps = np.zeros((3, 3))
    np.add.at(steps, (walks[:, :-1], walks[:, 1:]), 1)
    expected = [[0, 0.75, 0.25], [1, 0, 0], [0, 0, 1]]
    np.testing.assert_allclose(steps / steps.sum(axis=1, keepdims=True), expected, atol=0.03)


@pytest.mark.parametrize(("method", "size"), [("deepwalk", 16), ("factorization", 4), ("factorization", 64)])
def test_structure_alone_puts_communities_together(method, size):
    adjacency = nx.to_scipy_sparse_array(nx.ring_of_cliques(4, 6))
    vectors = embed_nodes(adjacency, size, method)
    similarity, same = vectors @ vectors.T, np.kron(np.eye(4), np.ones((6, 6))) > 0
    assert vectors.shape == (24, size)
    assert similarity[same].mean() > similarity[~same].mean() + 0.3
    np.testing.assert_array_equal(vectors, embed_nodes(adjacency, size, method))
