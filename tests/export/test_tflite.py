import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras.export import ExportRefused, TFLiteModel, export_tflite, gpu_problems, tflite
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.profile import ready_interpreter, xnnpack_partitions


def test_float_file_gives_the_low_resolution_scores(files, segmenter, scenes, invoke):
    photo = scenes[0][-1:].astype("float32")
    scores = invoke((files / "none.tflite").read_bytes(), photo)
    assert scores.shape == (1, 16, 24, 3)
    np.testing.assert_allclose(tf.image.resize(scores, (32, 48)), segmenter(photo), atol=1e-3)
    assert TFLiteModel(files / "none.tflite").description["class_names"] == segmenter.class_names


@pytest.mark.parametrize("name", ["none", "int8"])
def test_file_is_fit_for_a_phone(files, name):
    content = (files / f"{name}.tflite").read_bytes()
    model = FlatModel(content)
    assert gpu_problems(content) == []
    assert "CONV_2D" in map(model.kind, model.ops[:2]), "the normalisation is not fused"
    assert all(op.outputs[0] in model.from_photo() for op in model.ops)
    assert xnnpack_partitions(ready_interpreter(content, 1)) == 1


def test_int8_file_computes_in_int8_and_is_right(files, scenes):
    model = FlatModel((files / "int8.tflite").read_bytes())
    convolutions = [model.dtype(op.outputs[0]) for op in model.ops if "CONV" in model.kind(op)]
    assert convolutions.count("int8") > 2 * convolutions.count("float32")
    assert model.dtype(model.graph.inputs[0]) == "uint8"
    scores = TFLiteModel(files / "int8.tflite")(scenes[0][16:])
    assert np.mean(np.argmax(tf.image.resize(scores, (32, 48)), -1) == scenes[1][16:]) > 0.93


@pytest.mark.parametrize("quantize", ["float16", "dynamic"])
def test_smaller_weights(files, segmenter, samples, tmp_path, quantize):
    report = export_tflite(segmenter, tmp_path / "m.tflite", quantize=quantize, samples=samples)
    assert report.size_bytes == report.path.stat().st_size < 0.8 * (files / "none.tflite").stat().st_size
    assert 1e-5 < report.check.score_error < 0.05
    assert report.check.exported_score == pytest.approx(report.check.keras_score, abs=0.005)
    assert report.gpu_problems == []


def test_class_map_at_another_size(segmenter, tmp_path, invoke):
    report = export_tflite(
        segmenter, tmp_path / "m.tflite", size=(37, 29), output="classes", input_type="uint8"
    )
    photo = np.random.default_rng(0).integers(0, 256, (1, 37, 29, 3), np.uint8)
    classes = invoke(report.path.read_bytes(), photo)
    np.testing.assert_array_equal(classes, np.argmax(segmenter(photo.astype("float32")), -1))
    np.testing.assert_array_equal(TFLiteModel(report.path)(photo).argmax(-1), classes)
    assert report.check.generated


@pytest.mark.parametrize("options", [{"variant": "paper"}, {"propagation": "attention", "depth": 2}])
def test_own_model(own_model, scenes, tmp_path, options):
    model, photos = own_model(**options), scenes[0][:2].astype("float32")
    report = export_tflite(model, tmp_path / "m.tflite")
    np.testing.assert_allclose(TFLiteModel(report.path)(photos), model(photos), atol=2e-3, rtol=1e-3)
    assert report.gpu_problems == []


def test_own_u_net_in_int8(graph, scenes, tmp_path):
    keras.utils.set_random_seed(0)
    layers, photo = keras.layers, keras.Input((32, 48, 3))
    fine = layers.Conv2D(24, 3, padding="same", activation="relu")(
        layers.Rescaling([0.01, 0.02, 0.03], -2)(photo)
    )
    x = layers.Conv2D(32, 3, padding="same", activation="relu6")(layers.MaxPooling2D()(fine))
    x = layers.Conv2D(32, 3, padding="same", groups=4)(layers.BatchNormalization()(x))
    x = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, dilation_rate=2)(x)
    x = layers.Conv2DTranspose(24, 2, 2)(sgr.layers.SymbolicGraphReasoning(graph, node_dim=8)(x))
    x = layers.Conv2D(24, 3, padding="same", activation="relu")(layers.Concatenate()([x, fine]))
    model, photos = keras.Model(photo, layers.Conv2D(3, 1)(x)), scenes[0][16:].astype("float32")
    path = export_tflite(model, tmp_path / "m.tflite", quantize="int8", calibration=scenes[0][:16]).path
    expected = model(photos)
    assert np.linalg.norm(TFLiteModel(path)(photos) - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_model_is_exported_in_float32(own_model, scenes, tmp_path, policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = own_model()
    finally:
        keras.config.set_dtype_policy("float32")
    photos, path = scenes[0][:2].astype("float32"), export_tflite(model, tmp_path / "m.tflite").path
    np.testing.assert_allclose(TFLiteModel(path)(photos), own_model()(photos), atol=1e-3)
    assert model.layers[-1].dtype_policy.name == policy


def test_classifier_probabilities(own_model, scenes, tmp_path, invoke):
    model, photos = own_model(classify=True), scenes[0][:8].astype("float32")
    answers = np.argmax(model(photos), -1)
    labels = np.where(np.arange(8) < 6, answers, (answers + 1) % 3)
    report = export_tflite(
        model, tmp_path / "m.tflite", output="probabilities", samples=zip(photos, labels, strict=True)
    )
    assert (report.check.metric, report.check.keras_score, report.check.exported_score) == (
        "Top-1",
        0.75,
        0.75,
    )
    np.testing.assert_allclose(
        invoke(report.path.read_bytes(), photos[:1]), tf.nn.softmax(model(photos[:1])), atol=1e-5
    )


@pytest.mark.parametrize(
    ("output", "labelled", "fault"),
    [("scores", False, "relative error"), ("classes", False, "disagrees"), ("classes", True, "points under")],
)
def test_damaged_export_is_refused_and_the_earlier_file_kept(
    files, own_model, scenes, tmp_path, monkeypatch, output, labelled, fault
):
    def damage(flat):
        last = [op for op in flat.ops if flat.has_weights(op)][-1]
        last.inputs[1] = flat.add_constant(-flat.value(last.inputs[1]))

    monkeypatch.setattr(tflite, "to_float16", damage)
    model, path, earlier = own_model(), tmp_path / "m.tflite", (files / "none.tflite").read_bytes()
    path.write_bytes(earlier)
    photos = scenes[0][:2].astype("float32")
    samples = zip(photos, np.argmax(model(photos), -1), strict=True) if labelled else None
    with pytest.raises(ExportRefused, match=fault):
        export_tflite(model, path, quantize="float16", output=output, samples=samples)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == earlier


def test_int8_calibrated_on_the_wrong_photos_leaves_no_file(segmenter, samples, tmp_path):
    with pytest.raises(ExportRefused):
        export_tflite(
            segmenter,
            tmp_path / "m.tflite",
            quantize="int8",
            calibration=[np.full((32, 48, 3), 128)],
            samples=samples,
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int4"}, "must be one of"),
        ({"quantize": "int8"}, "needs training photos"),
        ({"quantize": "int8", "calibration": [np.zeros((8, 8))]}, "height, width, 3"),
        ({"samples": [(np.full((8, 8, 3), 0.5), None)]}, "0–255"),
        ({"size": (16, 16)}, "takes only photos"),
        ({"size": 16}, "height, width"),
        ({"class_names": ["one"]}, "scores 3 classes"),
    ],
)
def test_bad_arguments(own_model, tmp_path, options, message):
    with pytest.raises(sgr.InputError, match=message):
        export_tflite(own_model(), tmp_path / "m.tflite", **options)


def test_models_that_cannot_be_exported(own_model, tmp_path):
    path, photo = tmp_path / "m.tflite", keras.Input((8, 8, 3))
    with pytest.raises(sgr.InputError, match="names none"):
        export_tflite(own_model(size=(None, None)), path)
    with pytest.raises(sgr.InputError, match="1, 3 or 4"):
        export_tflite(keras.Sequential([keras.Input((8, 8, 2)), keras.layers.Dense(3)]), path)
    with pytest.raises(sgr.InputError, match=r"builtin ops.*Bessel"):
        export_tflite(keras.Model(photo, keras.layers.Lambda(tf.math.bessel_i0)(photo)), path)
    with pytest.raises(sgr.InputError, match="NaN"):
        export_tflite(keras.Model(photo, keras.ops.log(-1 - photo)), path)
    assert not path.exists()


def test_a_file_that_is_not_ours_is_not_replaced(own_model, tmp_path):
    (tmp_path / "theirs.tflite").write_text("precious")
    for name in ("theirs.tflite", "model.keras"):
        with pytest.raises(sgr.InputError, match=name):
            export_tflite(own_model(), tmp_path / name)
    assert (tmp_path / "theirs.tflite").read_text() == "precious"


def test_one_changed_byte_gives_a_message_or_changes_nothing(files, scenes, tmp_path):
    content, path = (files / "int8.tflite").read_bytes(), tmp_path / "m.tflite"
    expected, refused = TFLiteModel(files / "int8.tflite")(scenes[0][:1]), 0
    for place in [*range(0, len(content), len(content) // 50), *range(len(content) - 150, len(content))]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x49]) + content[place + 1 :])
        try:
            np.testing.assert_array_equal(TFLiteModel(path)(scenes[0][:1]), expected)
        except sgr.InputError:
            refused += 1
    assert refused > 50


def test_runner_names_what_is_wrong(files, tmp_path):
    content, path = (files / "none.tflite").read_bytes(), tmp_path / "m.tflite"
    for damaged, message in ((b"", "not a TFLite file"), (content[:5000], "cut short")):
        path.write_bytes(damaged)
        with pytest.raises(sgr.InputError, match=message):
            TFLiteModel(path)
    path.write_bytes(FlatModel(content).to_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("sgr.json", json.dumps({"export": {"version": 99}}))
    with pytest.raises(sgr.InputError, match="newer"):
        TFLiteModel(path)
    with pytest.raises(sgr.InputError, match="32, 48, 3"):
        TFLiteModel(files / "none.tflite")(np.zeros((1, 48, 32, 3)))
