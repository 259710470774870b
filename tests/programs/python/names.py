"""Names every kind of memory that PyOpenCL has, and reads the rows of the growing trace after a flush."""

import subprocess
import sys

import clprof
import numpy
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
from counter import Counter

counter = Counter()
context, queue, flags = counter.context, counter.queue, cl.svm_mem_flags.READ_WRITE
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
svm = cl.tools.SVMAllocator(context, queue=queue)
things = {
    "array": cl.array.empty(queue, 1000, numpy.int8),
    "slice": cl.array.empty(queue, 2000, numpy.int8)[7:],
    "pooled": pool.allocate(4096),
    "pooled array": cl.array.empty(queue, 8192, numpy.int8, allocator=pool),
    "svm": cl.SVMAllocation(context, 3000, 64, flags),
    "svm array": cl.array.empty(queue, 5000, numpy.int8, allocator=svm),
    "pooled svm": cl.tools.SVMPool(svm)(16384),
    "inside svm": cl.svm_empty(context, flags, 6000, numpy.int8)[100:],
    "empty": cl.array.empty(queue, 0, numpy.int8),
    "nonsense": "text",
}
for name, thing in things.items():
    clprof.name_object(thing, name)

counter.launch(20)
queue.finish()
if clprof.flush():
    export = subprocess.run([sys.argv[1], "export", "--what", "commands", "live.pftrace"], capture_output=True)
    print(f"rows={export.stdout.count(b',inc,')}", file=sys.stderr)
things.clear()
