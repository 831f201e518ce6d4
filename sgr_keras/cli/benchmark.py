"""`sgr benchmark`: latency, memory, and where the time goes."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgr_keras.console import out
from sgr_keras.sizes import parse_size

if TYPE_CHECKING:
    from sgr_keras.export import Timing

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


def _print(result: "Timing") -> None:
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
    _print_shares("By op", [(op["kind"], op["ms"]) for op in result["ops"]], total)
    _print_shares("By layer", [(op["layer"], op["ms"]) for op in result["ops"]], total)


def _print_shares(heading: str, named_times: list[tuple[str, float]], total: float) -> None:
    times = defaultdict(list)
    for name, ms in named_times:
        times[name].append(ms)
    out.print(f"\n{'ms':>8} {'share':>6} {'ops':>4}  {heading}")
    slowest = sorted(times, key=lambda name: sum(times[name]), reverse=True)[:SHOWN_ROWS]
    for name in slowest:
        ms = sum(times[name])
        out.print(f"{ms:8.2f} {ms / total:6.1%} {len(times[name]):4}  {name}")
