"""Leaks a buffer of its own size from each kind of Python frame, and prints the frames that Python
itself sees there. With `host`, it sleeps and computes between two commands instead. It needs only
ctypes, so it runs on any interpreter."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time
from ctypes import byref, c_size_t, c_void_p

cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateCommandQueue.restype = c_void_p
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_size_t(0xFFFFFFFF), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
expected = {}


def size_here():
    """Notes the caller's frames, and gives a size that no other buffer has."""
    frame, frames = sys._getframe(1), []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        frames.append([name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    size = 1000 + len(expected)
    expected[size] = frames
    return c_size_t(size)


def leak(*_):
    return cl.clCreateBuffer(context, c_size_t(0), size_here(), None, None) and 0


def generator():
    yield leak()


async def coroutine():
    await asyncio.sleep(0)
    leak()


class Größe:
    def __init__(self):
        self.計算()

    def 計算(self):
        return [leak() for _ in range(1)]


def handler():
    try:
        raise ValueError
    except ValueError:
        leak(
            None,
        )


def hot(rounds):
    """The interpreter has specialised this function's bytecode by its last round."""
    for index in range(rounds):
        (leak if index == rounds - 1 else int)()


def frames():
    leak()
    next(generator())
    asyncio.run(coroutine())
    Größe()
    handler()
    hot(5000)
    sorted([1], key=leak)
    thread = threading.Thread(target=leak)
    thread.start()
    thread.join()
    # Each code object is freed before the next is made, which then mostly gets its address.
    for blank_lines in (0, 1, 300, 70_000):
        exec(compile("\n" * blank_lines + "leak()", "generated.py", "exec"))
    print(json.dumps(expected))


def host():
    queue = c_void_p(cl.clCreateCommandQueue(context, device, c_size_t(0), None))
    cl.clCreateBuffer.restype = c_void_p
    buffer = c_void_p(cl.clCreateBuffer(context, c_size_t(0), c_size_t(8), None, None))
    place = (c_size_t(0), c_size_t(8), byref(c_size_t()))
    cl.clEnqueueReadBuffer(queue, buffer, 1, *place, 0, None, None)
    time.sleep(0.3)  # <rest>
    until = time.thread_time() + 0.3
    while time.thread_time() < until:
        sum(range(100_000))  # <compute>
    cl.clEnqueueReadBuffer(queue, buffer, 1, *place, 0, None, None)
    if os.fork() == 0:
        os._exit(0)
    os.wait()


host() if sys.argv[1:] == ["host"] else frames()
