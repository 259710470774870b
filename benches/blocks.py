"""What `with clprof.profile()` costs, for a block with one launch. It needs PyOpenCL, and `clprof` on PATH.

PYTHONPATH=bindings/python python3 benches/blocks.py
"""

import statistics
import time

import clprof

ROUNDS = 50


def main() -> None:
    clprof.enable()
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, "kernel void nothing() {}").build(), "nothing")
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with clprof.profile() as profile:
            entered = time.perf_counter()
            kernel(queue, (1,), None).wait()
            worked = time.perf_counter()
        left = time.perf_counter()
        recorded = profile.report()["processes"][0]["duration_ns"] / 1e9
        rounds.append((entered - start, left - worked, time.perf_counter() - left, recorded - (worked - entered)))
    print(context.devices[0].name)
    for index, name in enumerate(["entering", "leaving", "a report", "recorded outside the block"]):
        print(f"{name}: {1e3 * statistics.median(times[index] for times in rounds):.1f} ms")


if __name__ == "__main__":
    main()
