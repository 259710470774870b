#!/usr/bin/env python3
"""Times capturing and replaying one launch with a gibibyte of buffers; prints medians.

    capture.py BUILD_FOLDER [--mib 1024] [--runs 3] [--peer PREFIX COMMAND]

BUILD_FOLDER holds `one_kernel`, the layer and `clprof`; `make bench` prepares it. Half of the memory
is the kernel's input and half its output. Each time is that of a whole process, and its files go to
the temporary folder. With --peer, another tool captures the program when started by the words of
PREFIX, and the shell COMMAND replays and checks that capture. Both run in the temporary folder.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE = """kernel void twice(global float *out, global const float *in) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(words: list[str], folder: str) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words[0]} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", nargs=2, metavar=("PREFIX", "COMMAND"))
    args = parser.parse_args()
    floats_in_each = (args.mib << 20) // 8
    program = [str(args.build / "one_kernel"), "twice", SOURCE, str(floats_in_each), "256"]
    layer = f"OPENCL_LAYERS={args.build / 'libcl_profiler_layer.so'}"
    steps = {
        "bare": program,
        "captured": ["env", layer, "CLPROF_CAPTURE=.", "CLPROF_QUIET=1", *program],
        "replayed": [str(args.build / "clprof"), "replay", "--repeat", "1", "twice-1.clcap"],
    }
    if args.peer:
        steps["peer captured"] = shlex.split(args.peer[0]) + program
        steps["peer replayed"] = ["sh", "-c", args.peer[1]]
    costs: dict[str, list[Cost]] = {name: [] for name in steps}
    for _ in range(args.runs):
        with tempfile.TemporaryDirectory() as folder:
            for name, words in steps.items():
                # Writing back the files of one step must not slow the next.
                os.sync()
                costs[name].append(measure(words, folder))
    print(f"{f'{args.mib} MiB':14} {'seconds':>8} {'CPU s':>8} {'peak MiB':>9}")
    for name, runs in costs.items():
        seconds = statistics.median(run.seconds for run in runs)
        cpu = statistics.median(run.cpu_seconds for run in runs)
        peak = statistics.median(run.peak_mib for run in runs)
        print(f"{name:14} {seconds:8.2f} {cpu:8.2f} {peak:9.0f}")


if __name__ == "__main__":
    main()
