import keras
import numpy as np
import pytest

import sgr_keras as sgr
from sgr_keras.layers.recording import recording
from sgr_keras.models import build_classifier, build_segmenter, supervise, transfer_weights
from sgr_keras.models.blocks import ConvNorm, UpsampleLike

# The groups come first, so that a class's id is not its node's.
GRAPH = sgr.KnowledgeGraph(
    ["warm", "red", "yellow", "blue"], np.ones((4, 4)), parents={"red": ["warm"], "yellow": ["warm"]}
)
MASKS = np.random.default_rng(0).integers(0, 3, (16, 2, 2)).repeat(8, 1).repeat(12, 2)
PHOTOS = np.array([[255, 0, 0], [255, 255, 0], [0, 0, 255]], "float32")[MASKS]


def backbone():
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(8, 4, strides=4)])


def test_plain_fit_learns_masks_votes_and_presence():
    model = build_segmenter(GRAPH, backbone=backbone(), width=16)
    model.optimizer.learning_rate = 0.02
    model.fit(PHOTOS, MASKS, batch_size=2, epochs=12, verbose=0)
    assert (model.predict(PHOTOS, verbose=0).argmax(-1) == MASKS).mean() > 0.9
    with recording() as records:
        model(PHOTOS)
    votes, presence = (np.asarray(record.logits) for record in records)
    assert (votes.argmax(-1) == MASKS[:, ::4, ::4]).mean() > 0.95
    present = np.stack([np.isin(MASKS, ids).any(axis=(1, 2)) for ids in ([0, 1], 0, 1, 2)], axis=1)
    assert ((presence > 0) == present).mean() > 0.95
    model.train_on_batch(PHOTOS[:2], np.full_like(MASKS[:2], 255))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_a_batch_of_ignored_pixels_has_zero_loss():
    model = build_segmenter(GRAPH, backbone=backbone(), width=16)
    assert float(model.compute_loss(PHOTOS, np.full_like(MASKS, 255), model(PHOTOS))) == 0


def test_presence_marks_down_the_class_of_the_same_name():
    model = build_segmenter(GRAPH, backbone=backbone(), width=16)
    model.head.get_layer("logits").kernel.assign(np.zeros((3, 16)))
    model.head.get_layer("sgr_1").presence.bias.assign([[9.0], [9.0], [-20.0], [9.0]])
    np.testing.assert_allclose(np.mean(model(PHOTOS), axis=(0, 1, 2)), [0, 0.5 * np.log(1e-4), 0], atol=0.01)


def test_only_the_default_variant_gets_the_graph_in_its_loss():
    groups = [build_segmenter(GRAPH, backbone=backbone(), variant=v).loss.groups for v in ("default", "none")]
    assert groups == [[0, 0, 1], None]


@pytest.mark.parametrize("build", [build_segmenter, build_classifier])
def test_the_papers_variant_is_as_published_with_no_local_block(build):
    heads = [build(GRAPH, backbone=backbone(), width=8, variant=v).head for v in ("paper", "default")]
    assert ["context_1" in [layer.name for layer in head.layers] for head in heads] == [False, True]
    assert heads[0].get_layer("sgr_1").strength == 1


@pytest.mark.parametrize(("coarse", "fine", "factor"), [(12, 24, 2), (12, 23, 2), (12, 45, 4), (1, 7, 7)])
def test_an_odd_size_does_not_shift_coarse_features_against_fine_ones(coarse, fine, factor):
    rows = np.arange(coarse, dtype="float32").reshape(1, -1, 1, 1)
    inputs = [keras.Input((None, None, 1)), keras.Input((None, None, 1))]
    model = keras.Model(inputs, UpsampleLike()(inputs))
    expected = np.clip((np.arange(fine) + 0.5) / factor - 0.5, 0, coarse - 1)
    np.testing.assert_allclose(model.predict_on_batch([rows, np.zeros((1, fine, 1, 1))]).ravel(), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": "mobilenetv3_small"},
        {"backbone": "mobilenetv3_small", "decoder": "lraspp", "variant": "none"},
        {"backbone": "resnet18", "decoder": "aspp", "output_stride": 8, "variant": "paper"},
        {"backbone": "resnet18", "decoder": "deeplabv3plus", "output_stride": 32},
    ],
)
def test_logits_have_the_size_of_a_photo_that_no_stride_divides(options):
    model = build_segmenter(GRAPH, weights=None, width=16, **options)
    assert model(np.zeros((1, 37, 51, 3))).shape == (1, 37, 51, 3)


def test_a_saved_classifier_keeps_its_labels_size_and_answers(tmp_path):
    model = build_classifier(
        GRAPH, class_names=["Blue", "red"], backbone=backbone(), sgr_layers=2, input_size=(16, 24)
    )
    model.save(tmp_path / "model.keras")
    loaded = sgr.models.load_model(tmp_path / "model.keras")
    assert (loaded.task, loaded.class_names, loaded.input_size) == (
        "classification",
        ["Blue", "red"],
        (16, 24),
    )
    np.testing.assert_array_equal(loaded(PHOTOS), model(PHOTOS))


@pytest.mark.parametrize("filters", [None, 5])
def test_folding_the_normalisation_changes_nothing(filters):
    layer, random = ConvNorm(filters, 3, strides=2, activation=None), np.random.default_rng(0)
    x = random.normal(size=(2, 7, 8, 3)).astype("float32")
    layer.build(x.shape)
    layer.set_weights([random.uniform(0.5, 2, weight.shape) for weight in layer.weights])
    kernel, gamma, beta, mean, variance = layer.get_weights()
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
    plain = np.einsum("bhwcij,ijcf->bhwf" if filters else "bhwcij,ijcf->bhwc", windows, kernel)
    np.testing.assert_allclose(layer(x), (plain - mean) / np.sqrt(variance + 1e-5) * gamma + beta, atol=1e-4)


def test_supervise_matches_label_ids_to_nodes_by_name():
    keras.utils.set_random_seed(0)
    own = keras.Sequential(
        [
            keras.Input((None, None, 3)),
            backbone(),
            sgr.layers.SymbolicGraphReasoning(GRAPH, 8),
            keras.layers.Dense(3),
        ]
    )
    model = supervise(own, class_names=["blue", "yellow", "red"])
    model.compile(keras.optimizers.Adam(0.05))
    model.fit(PHOTOS, 2 - MASKS, batch_size=4, epochs=15, verbose=0)
    with recording() as records:
        own(PHOTOS)
    assert (np.argmax(records[0].logits, -1) == MASKS[:, ::4, ::4]).mean() > 0.95


def test_transfer_matches_by_name_and_starts_new_nodes_from_their_kin():
    coarse = sgr.KnowledgeGraph(["blue", "warm"], np.zeros((2, 2)))
    source, target = (build_segmenter(graph, backbone=backbone(), width=16) for graph in (coarse, GRAPH))
    source.set_weights([np.random.default_rng(0).random(weight.shape) for weight in source.weights])
    assert "2 of 4 nodes matched" in transfer_weights(source, target)
    old, new = (model.head.get_layer("logits").kernel.numpy() for model in (source, target))
    np.testing.assert_allclose(new, old[[1, 1, 0]])
    np.testing.assert_array_equal(target.backbone.weights[0], source.backbone.weights[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet19"}, "Did you mean 'resnet18'"),
        ({"output_stride": 4}, "8, 16, 32"),
        ({"decoder": "unet"}, "`decoder` must be one of"),
        ({"class_names": ["red", "yelow"]}, "yellow"),
        ({"backbone": "mobilenetv3_small", "weights": "missing.safetensors"}, "no file missing.safetensors"),
        ({"backbone": keras.Sequential([keras.layers.GlobalAveragePooling2D()])}, "must give feature maps"),
        ({"backbone": backbone(), "input_size": 64}, r"\(height, width\)"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(sgr.InputError, match=message):
        build_segmenter(GRAPH, **options)


def test_a_class_needs_a_rival():
    with pytest.raises(sgr.InputError, match="two classes or more"):
        build_classifier(GRAPH, class_names=["red"], backbone=backbone())


def test_a_model_that_gains_a_class_keeps_its_answers():
    # The new class comes first and has one sibling, so a plain copy of that one would win every tie.
    graphs = [{"warm": ["red", "yellow"], "cold": cold} for cold in (["blue"], ["blue", "teal"])]
    old, new = (sgr.graph.from_hierarchy(graph) for graph in graphs)
    source = build_segmenter(old, backbone=backbone(), width=16)
    target = build_segmenter(new, class_names=["teal", *old.classes], backbone=backbone(), width=16)
    source.head.get_layer("logits").bias.assign([[0.0], [0.0], [0.1]])
    transfer_weights(source, target)
    before, after = np.asarray(source(PHOTOS)), np.asarray(target(PHOTOS))
    np.testing.assert_allclose(after[..., 1:], before, atol=0.02)
    np.testing.assert_allclose(after[..., 0], before[..., 2] - 2, atol=0.02)
