"""`sgr benchmark`: latency, memory, and where the time goes."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sgr_keras.console import out
from sgr_keras.sizes import parse_size

SHOWN_ROWS = 10


def benchmark(
    model: Annotated[Path, Argument(help="A .tflite file, a run folder, a .keras file or a SavedModel.")],
    threads: Annotated[int, Option(min=1, max=64)] = 1,
    runs: Annotated[int, Option(min=1, max=100_000)] = 50,
    size: Annotated[str | None, Option(metavar="HxW", help="Photo size. [default: the model's]")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every op, as JSON.")] = False,
) -> None:
    """Time a model on this machine, one photo at a time. A Keras model is timed as a float32 TFLite file."""
    from sgr_keras.export import benchmark as time_model

    photo_size = None if size is None else parse_size(size, "--size")
    result = time_model(model, threads=threads, runs=runs, size=photo_size)
    if as_json:
        out.print(json.dumps(result, indent=2))
    else:
        _print(result)


def _print(result: dict[str, Any]) -> None:
    shape = "×".join(map(str, result["input_shape"]))
    out.print(f"{result['runtime']}, input {shape}, {result['threads']} thread(s), {result['runs']} runs")
    out.print("Latency  " + ", ".join(f"{name} {ms:.2f} ms" for name, ms in result["latency_ms"].items()))
    out.print(f"Memory   {result['memory_mb']:.1f} MB to load and run")
    if "ops" not in result:
        out.print("Time by op is measured on TFLite files. Give the .keras or .tflite file to see it.")
        return
    out.print(f"File     {result['file_mb']:.2f} MB, {result['xnnpack_partitions']} XNNPACK partition(s)")
    total = sum(op["ms"] for op in result["ops"])
    out.print(f"Timed one by one, the {len(result['ops'])} ops take {total:.2f} ms.")
    for key, heading in (("kind", "By op"), ("layer", "By layer")):
        times = defaultdict(list)
        for op in result["ops"]:
            times[op[key]].append(op["ms"])
        out.print(f"\n{'ms':>8} {'share':>6} {'ops':>4}  {heading}")
        for name, group in sorted(times.items(), key=lambda item: -sum(item[1]))[:SHOWN_ROWS]:
            out.print(f"{sum(group):8.2f} {sum(group) / total:6.1%} {len(group):4}  {name}")
