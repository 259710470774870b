"""tinygrad_training.py [STEPS]: tinygrad fits two layers to random data, and logs each step's loss.

DEV=CL makes it use OpenCL.
"""

import sys
import time

import numpy as np
from tinygrad import GlobalCounters, Tensor, TinyJit

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100
random = np.random.default_rng(1)
x, y, first, second = (
    Tensor(random.normal(0, 0.1, shape).astype(np.float32)).realize()
    for shape in [(64, 128), (64, 16), (128, 128), (128, 16)]
)


@TinyJit
def step():
    loss = ((x @ first).relu() @ second - y).square().mean()
    slopes = loss.gradient(first, second)
    weights = [w.assign(w - slope) for w, slope in zip([first, second], slopes, strict=True)]
    return loss.realize(*weights)


seconds = []
for _ in range(steps):
    start = time.perf_counter()
    loss = step().item()
    seconds.append(time.perf_counter() - start)
print(f"loss: {loss:.4f}")
print(f"launches_and_uploads={GlobalCounters.kernel_count}", file=sys.stderr)
print(f"first 2 steps: {sum(seconds[:2]):.3f} s, the others: {sum(seconds[2:]):.3f} s", file=sys.stderr)
