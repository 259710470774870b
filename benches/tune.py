#!/usr/bin/env python3
"""Tunes one convolution with `clprof tune` and with Kernel Tuner's exhaustive search, over the same space.

    tune.py CLPROF [--size 1024] [--budget-share 0.4]

It needs `kernel_tuner` and `pyopencl`, and uses the first device that the loader finds. Each tuner starts with empty
compiler caches, and checks every candidate's outputs. The block size is compiled into the kernel, so each candidate
takes a build of its own. The two winners are then timed in turns, by neither tuner.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyopencl as cl

SOURCE = """
#define R 4
kernel void convolve(global float *out, global const float *in, int size) {
    local float tile[block_size_y * ROWS + 2 * R][block_size_x + 2 * R];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * block_size_x, top = get_group_id(1) * block_size_y * ROWS;
    for (int j = y; j < block_size_y * ROWS + 2 * R; j += block_size_y)
        for (int i = x; i < block_size_x + 2 * R; i += block_size_x)
            tile[j][i] = in[(top + j) * (size + 2 * R) + left + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int row = y * ROWS; row < (y + 1) * ROWS; row++) {
        float sum = 0;
        for (int j = 0; j <= 2 * R; j++)
            for (int i = 0; i <= 2 * R; i++) sum += tile[row + j][x + i] * (1 + i + 2 * j);
        out[(top + row) * size + left + x] = sum;
    }
}"""
SPACE = {"block_size_x": [16, 32, 64], "block_size_y": [2, 4, 8], "ROWS": [1, 2, 4]}
FIRST = {"block_size_x": 16, "block_size_y": 4, "ROWS": 1}
Choice = dict[str, int]


class Convolution:
    def __init__(self, size: int) -> None:
        self.size = size
        self.input = np.random.default_rng(1).random((size + 8) ** 2, dtype=np.float32)
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        arrays = [np.zeros(size * size, np.float32), self.input]
        self.buffers = [cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in arrays]
        self.kernels: dict[str, cl.Kernel] = {}

    def run(self, choice: Choice) -> int:
        """Launches the kernel, and gives its time in nanoseconds."""
        options = " ".join(f"-D{name}={value}" for name, value in choice.items())
        if options not in self.kernels:
            self.kernels[options] = cl.Program(self.context, SOURCE).build(options).convolve
        sizes = (self.size, self.size // choice["ROWS"]), (choice["block_size_x"], choice["block_size_y"])
        event = self.kernels[options](self.queue, *sizes, *self.buffers, np.int32(self.size))
        event.wait()
        return int(event.profile.end - event.profile.start)


def search_with_kernel_tuner(size: int) -> None:
    """Prints its winner and its seconds, which leave out Python's start and the making of the inputs."""
    from kernel_tuner import tune_kernel

    problem, answer = Convolution(size), np.empty(size * size, np.float32)
    problem.run(FIRST)
    cl.enqueue_copy(problem.queue, answer, problem.buffers[0])
    arguments = [np.zeros_like(answer), problem.input, np.int32(size)]
    start = time.perf_counter()
    results, _ = tune_kernel(
        "convolve", SOURCE, (size, size), arguments, SPACE, grid_div_y=["block_size_y", "ROWS"],
        answer=[answer, None, None], atol=1e-2, lang="OpenCL", quiet=True,
    )  # fmt: skip
    best = min(results, key=lambda result: result["time"])
    print(json.dumps([{name: best[name] for name in SPACE}, time.perf_counter() - start]))


def output_of(words: list[str]) -> str:
    with tempfile.TemporaryDirectory() as cache:
        caches = {"POCL_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache, "PYOPENCL_NO_CACHE": "1"}
        return subprocess.check_output(words, env=os.environ | caches, text=True)


def compare(clprof: str, size: int, budget_share: float, folder: str) -> None:
    itself = [sys.executable, __file__, clprof, "--size", str(size), "--step"]
    output_of([clprof, "run", "--quiet", "-o", f"{folder}/trace", "--capture", folder, "--", *itself, "launch"])
    theirs, their_seconds = json.loads(output_of([*itself, "search"]).splitlines()[-1])
    print(f"Kernel Tuner took {their_seconds:.1f} s", file=sys.stderr)
    space = [f"-D{name}={','.join(map(str, values))}" for name, values in SPACE.items()]
    sizes = ["--local", "block_size_x,block_size_y", "--global", f"{size},{size}/ROWS"]
    budget = ["--budget", f"{their_seconds * budget_share:.2f}s"]
    start = time.perf_counter()
    report = json.loads(output_of([clprof, "tune", *space, *sizes, *budget, "-fjson", f"{folder}/convolve-1.clcap"]))
    our_seconds = time.perf_counter() - start
    defines = (word.split("=") for word in report["best"]["options"].split() if word != "-D")
    ours = {name: int(value) for name, value in defines} or FIRST

    problem = Convolution(size)
    rounds = [[problem.run(choice) for choice in (FIRST, theirs, ours)] for _ in range(100)]
    medians = [statistics.median(times) / 1000 for times in zip(*rounds, strict=True)]
    print(f"{report['device']}; clprof left {report['untried']} candidates untried")
    print(f"{'':13} {'search s':>9} {'kernel µs':>10}")
    rows = [("untuned", 0, FIRST), ("Kernel Tuner", their_seconds, theirs), ("clprof", our_seconds, ours)]
    for (name, seconds, choice), median in zip(rows, medians, strict=True):
        print(f"{name:13} {seconds:9.1f} {median:10.1f}  {choice}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clprof")
    parser.add_argument("--size", type=int, default=1024, help="a multiple of 64")
    parser.add_argument("--budget-share", type=float, default=0.4, help="of Kernel Tuner's time, as clprof's budget")
    parser.add_argument("--step", choices=["launch", "search"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.step == "launch":
        Convolution(args.size).run(FIRST)
    elif args.step == "search":
        search_with_kernel_tuner(args.size)
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(args.clprof, args.size, args.budget_share, folder)


if __name__ == "__main__":
    main()
