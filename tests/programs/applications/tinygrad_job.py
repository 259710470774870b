"""tinygrad_job.py [STEPS]: tinygrad trains for that many steps, or else until standard input ends.

DEV=CL makes it use OpenCL. The loss falls slowly, so it tells how many steps were really taken.
"""

import select
import sys

import numpy as np
from tinygrad import Tensor, TinyJit

random = np.random.default_rng(1)
x, y, weights = (
    Tensor(random.normal(0, 0.1, shape).astype(np.float32)).realize()
    for shape in [(64, 128), (64, 16), (128, 16)]
)


@TinyJit
def step():
    loss = (x @ weights - y).square().mean()
    (slope,) = loss.gradient(weights)
    return loss.realize(weights.assign(weights - 0.01 * slope))


def is_done(steps):
    if len(sys.argv) > 1:
        return steps == int(sys.argv[1])
    return bool(select.select([sys.stdin], [], [], 0.02)[0])


steps, loss = 1, step().item()
print("training", flush=True)
while not is_done(steps):
    steps, loss = steps + 1, step().item()
print(f"loss: {loss!r}")
print(f"steps={steps}", file=sys.stderr)
