"""A PyOpenCL loop that needs a value on the host in each round, and keeps each round's result.

Its two kernels are both called elwise_kernel, and PyOpenCL makes a query that fails.
"""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.elementwise import ElementwiseKernel

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
cl.Program(context, "kernel void nothing() {}").build().nothing(queue, (1,), None)
scale = ElementwiseKernel(context, "float *y, float *x, float a", "y[i] = a * x[i]")
first = ElementwiseKernel(context, "float *y, float *x", "y[i] = x[0]")

history = [cla.to_device(queue, np.ones(1 << 14, np.float32))]
value = cla.empty(queue, 1, np.float32)
for _ in range(1000):
    first(value, history[-1])
    history.append(cla.empty_like(history[0]))
    scale(history[-1], history[-2], value.get()[0])
queue.finish()
