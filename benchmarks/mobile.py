"""Size, speed and accuracy on LiteRT: the default model's four exports, and other heads beside it.

    python benchmarks/mobile.py DEFAULT.keras [--lraspp M.keras] [--deeplab M.keras] [--kerashub PYTHON]

Every file takes the same photo size and gives scores at that size. A head with no trained file is built
untrained on the default backbone, and only timed. The default size is the nearest to CamVid's that
KerasHub's model takes. Files are kept in --keep, if given, and reused: empty it when a model changes.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import sgr_keras as sgr
from sgr_keras.export.profile import ready_interpreter, time_by_op, time_ms, xnnpack_partitions
from sgr_keras.sizes import parse_size

QUANTIZED = ("float16", "dynamic", "int8")
ROUNDS, RUNS_A_ROUND = 3, 5


def spread(samples, count):
    return [samples[index] for index in np.linspace(0, len(samples) - 1, count).astype(int)]


def export_all(arguments, dataset, folder):
    """The file for each row, and the rows that are trained."""
    default = sgr.models.load_model(arguments.model)
    rows = {"default": (default, "none")} | {kind: (default, kind) for kind in QUANTIZED}
    trained = set(rows)
    for decoder, path in (("lraspp", arguments.lraspp), ("deeplabv3plus", arguments.deeplab)):
        if path:
            rows[decoder] = sgr.models.load_model(path), "none"
            trained.add(decoder)
        else:
            head = {"decoder": decoder, "variant": "none", "output_stride": 32}
            rows[decoder] = sgr.models.build_segmenter(default.graph, weights=None, **head), "none"
    files = {name: folder / f"{name}.tflite" for name in rows}
    for name, (model, quantize) in rows.items():
        if not files[name].exists():
            sgr.export.export_tflite(
                model,
                files[name],
                quantize=quantize,
                size=arguments.size,
                output="full-scores",
                calibration=(
                    sample.image() for sample in spread(dataset.splits["train"], 64 * (quantize == "int8"))
                ),
                samples=[(sample.image(), None) for sample in spread(dataset.splits["val"], 4)],
            )
    if arguments.kerashub:
        files["kerashub"] = folder / "kerashub.tflite"
        if not files["kerashub"].exists():
            script, shape = (
                Path(__file__).with_name("mobile_kerashub.py"),
                (*arguments.size, len(default.class_names)),
            )
            command = [arguments.kerashub, script, files["kerashub"], *map(str, shape)]
            subprocess.run(command, check=True, capture_output=True)
    return files, trained, default


def latencies(contents, threads):
    """Medians, with the files taking turns so that a change in the machine's load meets them all."""
    interpreters = {name: ready_interpreter(content, threads) for name, content in contents.items()}
    assert len({tuple(i.get_output_details()[0]["shape"]) for i in interpreters.values()}) == 1
    times = {name: [] for name in contents}
    for _ in range(ROUNDS):
        for name, interpreter in interpreters.items():
            times[name].extend(time_ms(interpreter.invoke, RUNS_A_ROUND))
    return {name: np.median(values) for name, values in times.items()}


def sgr_share(model, content, threads):
    layers = model._flatten_layers()
    names = {layer.name for layer in layers if isinstance(layer, sgr.layers.SymbolicGraphReasoning)}
    ops = time_by_op(content, threads)
    inside = [op.ms for op in ops if names.intersection(op.layer.split("/"))]
    assert inside, "no op is named after an SGR layer"
    return sum(inside) / sum(op.ms for op in ops)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--lraspp", type=Path)
    parser.add_argument("--deeplab", type=Path)
    parser.add_argument("--kerashub", help="the Python of an environment with keras-hub")
    parser.add_argument("--data", default=Path(os.environ.get("SGR_TEST_DATA", ".")) / "camvid")
    parser.add_argument("--split", default="test")
    parser.add_argument("--size", type=parse_size, default=(352, 480))
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    dataset = sgr.data.open_dataset(arguments.data).with_validation(0)

    with tempfile.TemporaryDirectory() as scratch:
        files, trained, default = export_all(arguments, dataset, arguments.keep or Path(scratch))
        contents = {name: path.read_bytes() for name, path in files.items()}
        predictors = {name: sgr.inference.load_predictor(files[name]) for name in trained}
    miou = {
        name: 100 * sgr.inference.evaluate(p, dataset, arguments.split)["miou"]
        for name, p in predictors.items()
    }
    ms = {threads: latencies(contents, threads) for threads in (1, 2)}

    print(f"Size {arguments.size}, mIoU on {arguments.split}. Ratios are to the default in float32.")
    print(" " * 19 + "MB  ratio   mIoU change  1 thread  ratio 2 threads  ratio  XNNPACK partitions")
    for name, content in contents.items():
        row = f"{name:14}{len(content) / 1e6:7.2f}{len(content) / len(contents['default']):7.3f}"
        row += (
            f"{miou[name]:7.2f}{miou[name] - miou['default']:+7.2f}" if name in miou else f"{'untrained':>14}"
        )
        row += "".join(f"{times[name]:7.1f} ms{times[name] / times['default']:7.2f}" for times in ms.values())
        print(f"{row}  {xnnpack_partitions(ready_interpreter(content, 1))}")
    for threads in ms:
        share = sgr_share(default, contents["default"], threads)
        print(f"SGR's share of the op times, {threads} thread(s): {share:.1%}")
        if arguments.kerashub:
            print(f"  int8 is {ms[threads]['kerashub'] / ms[threads]['int8']:.1f}x as fast as KerasHub")


if __name__ == "__main__":
    main()
