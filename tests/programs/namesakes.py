"""Two unrelated kernels that PyOpenCL gives one name. The argument is the work of the slow one."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.elementwise import ElementwiseKernel

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
fast = ElementwiseKernel(context, "float *x", "x[i] += 1")
slow = ElementwiseKernel(context, "float *x, int m", "for (int k = 0; k < m; k++) x[i] = sin(x[i])")
x = cla.zeros(queue, 1 << 12, np.float32)
for _ in range(30):
    slow(x, np.int32(sys.argv[1]))
    for _ in range(3):
        fast(x)
queue.finish()
