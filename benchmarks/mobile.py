"""Times TFLite files side by side on LiteRT, with one thread and with two.

    python benchmarks/mobile.py FILE.tflite... [--peer yolo26n-sem] [--rounds 20] [--csv OUT.csv]

Ours come from `sgr export`, and the peers' from peers_convert.py. The files take turns, so a change in the
machine's load meets them all, and each time is a median. Ratios are to the file that --peer names. Run it on
an idle machine. On a busy one, `--cpu-time --threads 1` counts processor time, which suffers less.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np

from sgr_keras.export.profile import ready_interpreter, xnnpack_partitions

RUNS_A_TURN = 5


def median_ms(interpreters, rounds, clock):
    times = {name: [] for name in interpreters}
    for _ in range(rounds):
        for name, interpreter in interpreters.items():
            interpreter.invoke()  # The file before has filled the caches with its own weights.
            for _ in range(RUNS_A_TURN):
                began = clock()
                interpreter.invoke()
                times[name].append(clock() - began)
    return {name: 1000 * float(np.median(seconds)) for name, seconds in times.items()}


def describe(name, content):
    interpreter = ready_interpreter(content, 1)
    source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    return {
        "file": name,
        "input": "x".join(map(str, source["shape"][1:3])),
        "output": "x".join(map(str, result["shape"][1:])),
        "MB": round(len(content) / 1e6, 2),
        "partitions": xnnpack_partitions(interpreter),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--peer", default="yolo26n-sem", help="a file's name, without .tflite")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--cpu-time", action="store_true")
    parser.add_argument("--csv", type=Path, help="also write the table here")
    arguments = parser.parse_args()
    contents = {path.stem: path.read_bytes() for path in arguments.files}
    if len(contents) < len(arguments.files) or arguments.peer not in contents:
        parser.error(f"The files' names must differ, and one must be {arguments.peer}.tflite.")

    rows = {name: describe(name, content) for name, content in contents.items()}
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    for threads in arguments.threads:
        interpreters = {name: ready_interpreter(content, threads) for name, content in contents.items()}
        times = median_ms(interpreters, arguments.rounds, clock)
        for name, ms in times.items():
            rows[name][f"ms_{threads}"] = round(ms, 2)
            rows[name][f"ratio_{threads}"] = round(ms / times[arguments.peer], 2)

    table = [list(rows[arguments.peer]), *(list(row.values()) for row in rows.values())]
    print(f"Each time and ratio ends in its number of threads. Ratios are to {arguments.peer}.")
    for name, *cells in table:
        print(name.ljust(max(map(len, rows))), *(f"{cell:>11}" for cell in cells))
    if arguments.csv:
        with arguments.csv.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


if __name__ == "__main__":
    main()
