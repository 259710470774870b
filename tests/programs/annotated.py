"""The same as annotated.c, with PyOpenCL."""

import sys
import threading

import clprof

clprof.mark("before OpenCL")

import numpy  # noqa: E402
import pyopencl as cl  # noqa: E402

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
counts = numpy.zeros(256, numpy.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=counts)
kernel = cl.Program(context, "kernel void inc(global int *x) { x[get_global_id(0)] += 1; }").build().inc


def launch(times: int) -> None:
    for _ in range(times):
        kernel(queue, counts.shape, None, buffer)


@clprof.range
def step() -> None:
    launch(2)


clprof.name_object(queue, "compute")
clprof.name_object(buffer, "counts")
job = clprof.range_start("job")
with clprof.range("outer"):
    launch(1)
    for _ in range(3):
        step()
thread = threading.Thread(target=clprof.range_stop, args=[job])
thread.start()
thread.join()
queue.finish()
clprof.pause()
launch(5)
clprof.resume()
launch(1)
cl.enqueue_copy(queue, counts, buffer)
print("result", counts[0])
print(f"flushed={clprof.flush():d}", file=sys.stderr)
