import keras
import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr

SIZE = (32, 48)
COLOURS = np.array([[90, 150, 230], [70, 70, 70], [220, 40, 40]])


@pytest.fixture(scope="package")
def graph():
    names = ["sky", "road", "café car", "ground"]
    adjacency = [[0, 1, 0, 0], [0, 0, 0.5, 1], [0, 1, 0, 1], [0, 1, 1, 0]]
    return sgr.KnowledgeGraph(names, adjacency, parents={"road": ("ground",), "café car": ("ground",)})


@pytest.fixture(scope="package")
def scenes():
    """Generated photos and masks: a horizon and a box."""
    random, masks = np.random.default_rng(0), np.zeros((24, *SIZE), np.int32)
    for mask in masks:
        mask[random.integers(8, 20) :] = 1
        top, left = random.integers(4, 16), random.integers(0, 28)
        mask[top : top + 14, left : left + 18] = 2
    return (COLOURS[masks] + random.normal(0, 12, (*masks.shape, 3))).clip(0, 255).astype(np.uint8), masks


@pytest.fixture(scope="package")
def samples(scenes):
    return list(zip(scenes[0][16:], scenes[1][16:], strict=True))


@pytest.fixture(scope="package")
def segmenter(graph, scenes):
    """A trained model from `build_segmenter`, on a backbone with each of MobileNetV3's kinds of block."""
    keras.utils.set_random_seed(0)
    layers, photo = keras.layers, keras.Input((None, None, 3))
    fine = layers.Conv2D(24, 3, 2, "same", activation="relu")(layers.Rescaling(1 / 64, -2)(photo))
    x = layers.Conv2D(48, 1, activation="hard_silu")(fine)
    x = layers.DepthwiseConv2D(3, 2, "same", activation="hard_silu")(x)
    gate = layers.Conv2D(48, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    backbone = keras.Model(photo, [fine, x * gate])
    model = sgr.models.build_segmenter(graph, backbone=backbone, width=64, input_size=SIZE)
    model.compile(optimizer=keras.optimizers.Adam(3e-3), loss=sgr.models.LabelLoss())
    model.fit(scenes[0][:16].astype("float32"), scenes[1][:16], batch_size=4, epochs=12, verbose=0)
    return model


@pytest.fixture(scope="package")
def own_model(graph):
    """Builds a user's own untrained model around the layer."""

    def build(classify=False, size=SIZE, **options):
        keras.utils.set_random_seed(1)
        photo = keras.Input((*size, 3))
        x = keras.layers.Conv2D(24, 3, padding="same", activation="relu")(
            keras.layers.Rescaling(1 / 64, -2)(photo)
        )
        x = sgr.layers.SymbolicGraphReasoning(graph, node_dim=20, **options)(x)
        x = keras.layers.GlobalAveragePooling2D()(x) if classify else x
        model = keras.Model(photo, keras.layers.Dense(3)(x))
        # A new SGR layer does next to nothing, which would hide a fault in its export.
        random = np.random.default_rng(1)
        model.set_weights([w + random.normal(0, 0.1, w.shape) for w in model.get_weights()])
        return model

    return build


@pytest.fixture(scope="package")
def files(tmp_path_factory, segmenter, scenes, samples):
    """A folder with the segmenter as `model.keras`, `none.tflite` and `int8.tflite`, and its `data`."""
    folder = tmp_path_factory.mktemp("exports")
    segmenter.save(folder / "model.keras")
    sgr.export.export_tflite(segmenter, folder / "none.tflite", samples=samples)
    sgr.export.export_tflite(
        segmenter,
        folder / "int8.tflite",
        quantize="int8",
        input_type="uint8",
        calibration=scenes[0][:16],
        samples=samples,
    )
    for index, (photo, mask) in enumerate(zip(*scenes, strict=True)):
        split = "train" if index < 16 else "val" if index < 22 else "test"
        for place, pixels in ((split, photo), (f"{split}annot", (2 - mask).astype(np.uint8))):
            (folder / "data" / place).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / "data" / place / f"{index}.png")
    # In the reverse of the model's order, so that matching by position would show.
    (folder / "data" / "classes.txt").write_text("café car\nroad\nsky\n", encoding="utf-8")
    return folder


@pytest.fixture(scope="package")
def integer_file(files, segmenter, scenes, samples):
    """Adds `integer.tflite` to `files`. Returns its report."""
    return sgr.export.export_tflite(
        segmenter, files / "integer.tflite", quantize="integer", calibration=scenes[0][:16], samples=samples
    )


@pytest.fixture(scope="package")
def framed(segmenter):
    """Gives the segmenter with other preprocessing."""

    def build(**preprocessing):
        config = segmenter.get_config()
        model = type(segmenter).from_config(
            config | {"preprocessing": config["preprocessing"] | preprocessing}
        )
        model.set_weights(segmenter.get_weights())
        return model

    return build


@pytest.fixture(scope="package")
def framed_files(files, framed, samples):
    """Adds `padded.tflite` and `tiled.tflite` to `files`. Returns their reports."""
    export = sgr.export.export_tflite
    return {
        "padded": export(framed(fit="pad"), files / "padded.tflite", samples=samples, output="probabilities"),
        "tiled": export(framed(fit="pad", window=(64, 96)), files / "tiled.tflite", output="full-scores"),
    }


@pytest.fixture(scope="package")
def saved_model(files, segmenter, samples):
    return sgr.export.export_savedmodel(segmenter, files / "saved", samples=samples).path


@pytest.fixture(scope="package")
def convert():
    """TensorFlow's own conversion of a function, with none of our rewrites."""
    import tensorflow as tf

    def run(function, shape=(1, 8, 10, 3), flex=False):
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
        if flex:
            converter.target_spec.supported_ops = [
                tf.lite.OpsSet.TFLITE_BUILTINS,
                tf.lite.OpsSet.SELECT_TF_OPS,
            ]
        return converter.convert()

    return run


@pytest.fixture(scope="package")
def invoke():
    """Runs a file's bytes on one input with LiteRT alone."""
    from ai_edge_litert.interpreter import Interpreter

    def run(content, x):
        interpreter = Interpreter(model_content=content)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    return run


@pytest.fixture(scope="package")
def versions():
    """The version of each kind of op in a FlatModel."""
    return lambda model: {
        model.kind(op): model.model.operatorCodes[op.opcodeIndex].version for op in model.ops
    }
