#!/usr/bin/env python3
"""application.py opencv|tinygrad STEPS: times the steps of a real library on OpenCL.

`opencv` uploads a frame of 960 x 540 pixels, finds its edges and reads them back. `tinygrad` trains
two small layers and reads the loss back. Prints a line in the form of launch.c, with the wall and CPU
time of a step, and takes turns as turns.h describes.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np


def opencv() -> Callable[[], object]:
    # OpenCV would use no device that is a CPU.
    os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":ALL:0")
    import cv2

    if not cv2.ocl.useOpenCL():
        raise SystemExit("OpenCV found no OpenCL device")
    picture = np.random.default_rng(1).integers(0, 256, (540, 960, 3), np.uint8)

    def frame() -> object:
        grey = cv2.cvtColor(cv2.UMat(picture), cv2.COLOR_BGR2GRAY)
        edges = cv2.Canny(cv2.GaussianBlur(grey, (7, 7), 1.5), 20, 60)
        return cv2.resize(edges, (480, 270)).get()

    return frame


def tinygrad() -> Callable[[], object]:
    os.environ["DEV"] = "CL"
    from tinygrad import Tensor, TinyJit

    random = np.random.default_rng(1)
    x, y, first, second = (
        Tensor(random.normal(0, 0.1, shape).astype(np.float32)).realize()
        for shape in [(64, 128), (64, 16), (128, 128), (128, 16)]
    )

    def train() -> object:
        loss = ((x @ first).relu() @ second - y).square().mean()
        slopes = loss.gradient(first, second)
        weights = [w.assign(w - slope) for w, slope in zip([first, second], slopes, strict=True)]
        return loss.realize(*weights)

    step = TinyJit(train)
    return lambda: step().item()


def turns() -> Iterator[None]:
    if "BENCH_TURNS" not in os.environ:
        yield
        return
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("ready", flush=True)
    for _ in sys.stdin:
        yield
        print("ready", flush=True)


def main() -> None:
    name, steps = sys.argv[1], int(sys.argv[2])
    step = {"opencv": opencv, "tinygrad": tinygrad}[name]()
    # The first steps compile.
    for _ in range(4):
        step()
    for _ in turns():
        wall, cpu = time.perf_counter_ns(), time.process_time_ns()
        for _ in range(steps):
            step()
        wall, cpu = time.perf_counter_ns() - wall, time.process_time_ns() - cpu
        print(f"{name} bare {wall / steps:.1f} {cpu / steps:.1f}")


if __name__ == "__main__":
    main()
