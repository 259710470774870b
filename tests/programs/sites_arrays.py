"""A loop on PyOpenCL's arrays that reads two values back in each round, and keeps a history."""

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
x = arrays.to_device(queue, np.ones(1 << 16, np.float32))
history = []
for _ in range(60):
    x = x + x  # <history>
    history.append(x)
    first = x[:1].get()  # <first>
    x /= first[0]
    last = x[-1:].get()  # <last>
print(first, last)
