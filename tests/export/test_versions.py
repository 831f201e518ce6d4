"""Op versions, and what older runtimes make of our files."""

import os
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from sgr_keras.export import export_tflite, quantize
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.versions import min_runtime, op_version, raise_versions

SHIPPED = Path(__file__).parents[2] / "saved_models/camvid/model.tflite"
OLD_RUNTIMES = [python for python in os.environ.get("SGR_OLD_TFLITE_PYTHONS", "").split(os.pathsep) if python]
# Runs each file on the input beside it, with XNNPACK and without. A refused file leaves no result.
ON_OLD_RUNTIME = """
import importlib.util, sys
import numpy as np

for package in ("tflite_runtime", "ai_edge_litert", "tensorflow.lite.python"):
    if importlib.util.find_spec(package):
        runtime = importlib.import_module(package + ".interpreter")
        print(importlib.import_module(package.partition(".")[0]).__version__)
        break
for name in sys.argv[1:]:
    results = []
    for kernels in (runtime.OpResolverType.AUTO, runtime.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        try:
            interpreter = runtime.Interpreter(name + ".tflite", experimental_op_resolver_type=kernels)
        except ValueError as error:
            assert "Didn't find op for builtin opcode" in str(error), error
            break
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(name + ".input.npy"))
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    else:
        np.save(name + ".result.npy", results)
"""
PHOTOS = np.random.default_rng(0).normal(size=(8, 8, 10, 3)).astype("float32")


@pytest.mark.filterwarnings("ignore:Statistics for quantized inputs")
def test_int8_versions_are_those_that_tensorflow_gives(convert, versions):
    random = np.random.default_rng(1)
    shapes = (1, 1, 3, 24), (3, 3, 24, 24), (3, 3, 24, 1), (1, 1, 24, 2)
    stem, wide, depthwise, last = (random.normal(0, 0.2, shape).astype("float32") for shape in shapes)

    def network(photo):
        x = tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(photo, stem, 1, "SAME")), wide, 1, "SAME")
        y = tf.nn.depthwise_conv2d(tf.pad(x, [[0, 0], [2, 0], [0, 2], [0, 0]]), depthwise, (1,) * 4, "VALID")
        y = x + y * tf.reduce_mean(y, (1, 2), True)
        y = tf.nn.avg_pool2d(tf.nn.max_pool2d(y, 2, 1, "SAME"), 2, 2, "SAME")
        return tf.nn.conv2d(tf.image.resize(y, (8, 10)), last, 1, "SAME")

    ours = FlatModel(convert(network))
    quantize.to_int8(ours, PHOTOS)
    raise_versions(ours)
    traced = tf.function(network, autograph=False).get_concrete_function(tf.TensorSpec((1, 8, 10, 3)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([photo[None]] for photo in PHOTOS)
    theirs = FlatModel(converter.convert())
    assert len(versions(ours)) == 11
    assert versions(FlatModel(ours.to_bytes())) == versions(theirs)
    assert min_runtime(FlatModel(ours.to_bytes())) == min_runtime(theirs)


@pytest.fixture(scope="module")
def small_files(tmp_path_factory, files, segmenter, samples):
    folder = tmp_path_factory.mktemp("small")
    reports = [
        export_tflite(segmenter, folder / f"{kind}.tflite", quantize=kind, samples=samples)
        for kind in ("dynamic", "float16")
    ]
    return {"int8": files / "int8.tflite"} | {report.path.stem: report.path for report in reports}


def test_the_other_kinds_of_file(small_files, versions):
    dynamic, half = (FlatModel(small_files[kind].read_bytes()) for kind in ("dynamic", "float16"))
    assert (versions(dynamic)["CONV_2D"], min_runtime(dynamic)) == (5, "2.4.0")
    assert versions(half)["DEQUANTIZE"] == 3
    dense = [op for op in dynamic.ops if dynamic.kind(op) == "FULLY_CONNECTED"]
    assert {op_version(dynamic, op) for op in dense if dynamic.dtype(op.inputs[1]) == "int8"} == {3}


@pytest.fixture(scope="module")
def uneven_dense(tmp_path_factory):
    """A dense layer whose channels differ 50 times in scale, in a dynamic file; and what it should give."""
    keras.utils.set_random_seed(0)
    photo, dense = keras.Input((8, 10, 3)), keras.layers.Dense(40, "relu")
    model = keras.Model(photo, dense(keras.layers.Flatten()(keras.layers.Rescaling(1 / 64, -2)(photo))))
    scales = np.geomspace(1, 1 / 50, 40)
    dense.set_weights([dense.get_weights()[0] * scales, 3 * scales])
    path = export_tflite(model, tmp_path_factory.mktemp("dense") / "m.tflite", quantize="dynamic").path
    photo = (128 + 40 * PHOTOS[:1]).astype("float32")
    return path, photo, model(photo).numpy()


def test_a_dense_layers_weak_channels_stay_exact(uneven_dense, invoke):
    path, photo, expected = uneven_dense
    assert path.stat().st_size < 2 * 240 * 40, "the kernel is not int8"
    scales = np.geomspace(1, 1 / 50, 40)
    np.testing.assert_allclose(invoke(path.read_bytes(), photo) / scales, expected / scales, atol=0.04)


@pytest.mark.parametrize("python", OLD_RUNTIMES)
def test_an_old_runtime_is_right(python, small_files, integer_file, uneven_dense, scenes, invoke, tmp_path):
    """SGR_OLD_TFLITE_PYTHONS lists Pythons that each have an old runtime."""
    photo = scenes[0][-1:]
    cases = {
        "int8": (small_files["int8"], photo),
        "dynamic": (small_files["dynamic"], photo.astype("float32")),
        "float16": (small_files["float16"], photo.astype("float32")),
        "integer": (integer_file.path, photo),
        "dense": uneven_dense[:2],
        "shipped": (SHIPPED, photo.repeat(12, 1).repeat(10, 2)[:, :360]),
    }
    for name, (path, given) in cases.items():
        (tmp_path / f"{name}.tflite").write_bytes(path.read_bytes())
        np.save(tmp_path / f"{name}.input.npy", given)
    done = subprocess.run(
        [python, "-c", ON_OLD_RUNTIME, *cases], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for name, (path, given) in cases.items():
        if name == "integer" and not (tmp_path / "integer.result.npy").exists():
            assert tuple(map(int, done.stdout.split(".")[:2])) == (2, 14), "only 2.14 lacks an int8 LOG"
            continue
        expected = invoke(path.read_bytes(), given).astype("float32")
        for result in np.load(tmp_path / f"{name}.result.npy"):
            assert np.linalg.norm(result - expected) < 0.06 * np.linalg.norm(expected), name
