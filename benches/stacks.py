#!/usr/bin/env python3
"""Measures what --stacks and --host-samples add, and compares that with their targets.

    stacks.py BUILD_FOLDER

BUILD_FOLDER holds `stacks` and the layer, and the loader must find the mock driver; `make bench`
prepares both. Each figure is the median over interleaved runs with the bare layer, with and without
the flag. The cost of host samples is the CPU time of the layer's threads plus the interrupts of the
sampled thread, which is far steadier than a difference of totals. The exit status is 1 if a target is missed.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PYTHON_FRAMES = 20


@dataclass
class Cost:
    # What the loop printed: nanoseconds a round, or a percentage.
    figure: float
    peak_mib: float
    trace_bytes: int


def measure(build: Path, words: list[str], flag: str | None) -> Cost:
    layer = {"OPENCL_LAYERS": str(build / "libcl_profiler_layer.so"), "CLPROF_QUIET": "1"}
    variables = {**os.environ, **layer, **({f"CLPROF_{flag}": "1"} if flag else {})}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            words, cwd=folder, env=variables, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{' '.join(words)} failed")
        output.seek(0)
        written = sum(file.stat().st_size for file in Path(folder).iterdir())
        return Cost(float(output.read()), usage.ru_maxrss / 1024, written)


def python_loop(mode: str, rounds: int) -> None:
    """As stacks.c, through ctypes. A marker stands in for a launch, as it needs no kernel."""
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    cl = ctypes.CDLL("libOpenCL.so.1")
    cl.clCreateContext.restype = cl.clCreateCommandQueue.restype = pointer
    platform, device = pointer(), pointer()
    cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
    cl.clGetDeviceIDs(platform, size(0xFFFFFFFF), 1, ctypes.byref(device), None)
    context = pointer(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
    queue = pointer(cl.clCreateCommandQueue(context, device, size(0), None))

    def nested(depth: int) -> int:
        if depth > 0:
            return nested(depth - 1)
        interrupted_ns = 0
        for index in range(rounds):
            if mode == "host":
                interrupted_ns += spin()
            cl.clEnqueueMarkerWithWaitList(queue, 0, None, None)
            if mode == "host" or index % 1000 == 999:
                cl.clFinish(queue)
        return interrupted_ns

    clocks = [time.perf_counter_ns, time.process_time_ns, time.thread_time_ns]
    starts = [clock() for clock in clocks]
    # The module, `main`, this function and the innermost `nested` are four of the frames.
    interrupted_ns = nested(PYTHON_FRAMES - 4)
    wall, process, own = (clock() - start for clock, start in zip(clocks, starts))
    print(100 * (process - own + interrupted_ns) / own if mode == "host" else wall / rounds)


def spin() -> int:
    """Reads the clock for a millisecond, and returns the sum of the gaps that interrupts made."""
    last = time.perf_counter_ns()
    until, interrupted_ns = last + 1_000_000, 0
    while last < until:
        now = time.perf_counter_ns()
        if 1000 < now - last < 100_000:
            interrupted_ns += now - last
        last = now
    return interrupted_ns


def main() -> int:
    if sys.argv[1:2] == ["--loop"]:
        python_loop(sys.argv[2], int(sys.argv[3]))
        return 0
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    build = args.build.resolve()
    native = [str(build / "stacks")]
    python = [sys.executable, str(Path(__file__).resolve()), "--loop"]
    missed = []

    def pairs(words: list[str], flag: str) -> list[tuple[Cost, Cost]]:
        return [
            (measure(build, words, None), measure(build, words, flag)) for _ in range(args.rounds)
        ]

    def show(what: str, values: list[float], unit: str, target: float) -> None:
        median = statistics.median(values)
        spread = f"({min(values):.2f} to {max(values):.2f})"
        print(f"{what:46}{median:8.2f} {unit:6}{spread:20}target {target:g}", flush=True)
        # A trace also holds its few stacks, which are a fraction of a byte for each launch.
        if round(median, 1) > target:
            missed.append(what)

    launches = 300_000
    for frames, program, most_us in [("native", native, 1.5), ("Python", python, 3.0)]:
        runs = pairs([*program, "launches", str(launches)], "STACKS")
        added_us = [(on.figure - off.figure) / 1000 for off, on in runs]
        show(f"A stack of 20 {frames} frames", added_us, "µs", most_us)
        if program is native:
            added = [(on.trace_bytes - off.trace_bytes) / launches for off, on in runs]
            show("A launch in the trace", added, "bytes", 8)
    for name, program in [("native", native), ("Python", python)]:
        runs = pairs([*program, "host", "1000"], "HOST_SAMPLES")
        percent = [on.figure - off.figure for off, on in runs]
        show(f"Host samples, {name}", percent, "% CPU", 2)
    few, many = (measure(build, [*native, "distinct", str(n)], "STACKS") for n in (10**5, 10**6))
    peaks = f"{few.peak_mib:.0f} and {many.peak_mib:.0f} MiB"
    print(f"Memory with 100,000 and 1,000,000 distinct stacks: {peaks}")
    if many.peak_mib > 1.5 * few.peak_mib:
        missed.append("bounded memory")
    if missed:
        print("Missed:", "; ".join(missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
