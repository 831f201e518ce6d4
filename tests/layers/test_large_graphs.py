"""Past a size, products with the graph follow its edges. The graphs here are generated."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr

X = np.random.default_rng(0).normal(size=(2, 4, 4, 3)).astype("float32")


@pytest.mark.parametrize("options", [{}, {"propagation": "attention"}, {"variant": "paper"}])
def test_following_the_edges_gives_the_dense_values(graph, trained, monkeypatch, options):
    def layer():
        made = sgr.layers.SymbolicGraphReasoning(graph, 5, **options)
        made.build(X.shape)
        return made

    dense = trained(layer())
    monkeypatch.setattr("sgr_keras.matrices.MOST_DENSE_CELLS", 0)
    monkeypatch.setattr("sgr_keras.matrices._DENSE_SHARE", 1)
    sparse = layer()
    sparse.set_weights(dense.get_weights())
    np.testing.assert_allclose(sparse(X), dense(X), rtol=1e-4, atol=1e-5)


def test_a_step_holds_nothing_of_nodes_by_nodes_and_the_model_exports(tmp_path):
    graph = sgr.graph.from_parents([(f"group {i // 10}", f"class {i}") for i in range(1200)])
    backbone = keras.Sequential([keras.layers.Conv2D(4, 1)])
    model = sgr.models.build_classifier(graph, backbone=backbone, width=4)
    step = tf.function(lambda x, y: model.compute_loss(x, y, model(x)), autograph=False)
    operations = step.get_concrete_function(X, np.array([0, 7])).graph.get_operations()
    sizes = [output.shape.num_elements() or 0 for operation in operations for output in operation.outputs]
    assert 1200 < max(sizes) < 1200**2 / 4
    report = sgr.export.export_tflite(model, tmp_path / "model.tflite", size=(4, 4))
    np.testing.assert_allclose(sgr.export.TFLiteModel(report.path)(X[:1]), model(X[:1]), atol=1e-3)
