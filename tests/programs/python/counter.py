"""A queue, a buffer and a kernel that adds one to each of its integers, for the tests of the Python package."""

import numpy
import pyopencl as cl


class Counter:
    def __init__(self, kernel: str = "inc") -> None:
        self.context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.buffer = cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.zeros(256, numpy.int32))
        source = f"kernel void {kernel}(global int *x) {{ x[get_global_id(0)] += 1; }}"
        self.kernel = cl.Kernel(cl.Program(self.context, source).build(), kernel)
        self.kernel.set_arg(0, self.buffer)

    def launch(self, times: int = 1, after: list[cl.Event] | None = None) -> None:
        for _ in range(times):
            cl.enqueue_nd_range_kernel(self.queue, self.kernel, (256,), None, wait_for=after)

    def allocate(self, size: int) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def result(self) -> int:
        counts = numpy.empty(256, numpy.int32)
        cl.enqueue_copy(self.queue, counts, self.buffer)
        return int(counts[0])
