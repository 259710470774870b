"""arrays.py [START_METHOD]: sums arrays with PyOpenCL, in this process or in three workers."""

import multiprocessing
import sys


def work(size: int) -> int:
    import numpy
    import pyopencl
    import pyopencl.array

    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    numbers = pyopencl.array.to_device(queue, numpy.arange(size, dtype=numpy.int32))
    for _ in range(5):
        numbers = numbers + numbers
    return int(numbers.get().sum())


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(work(1000))
    else:
        workers = [multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(1000,)) for _ in range(3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            print(worker.exitcode)
