"""Marks, ranges and names. Without the layer, everything here does nothing."""

from __future__ import annotations

import ctypes
import functools
import inspect
import numbers
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from ._layer import function as _function
from ._layer import is_present as _is_present

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _encode(name: str) -> bytes:
    return str(name).encode(errors="backslashreplace")


def mark(name: str) -> None:
    """Put an instant on this thread's track."""
    _function("clprofMark")(_encode(name))


def range_push(name: str) -> None:
    """Open a range on this thread. Ranges nest."""
    _function("clprofRangePush")(_encode(name))


def range_pop() -> None:
    """Close the range that this thread opened last."""
    _function("clprofRangePop")()


def range_start(name: str) -> int:
    """Open a range that may overlap others, and that any thread may stop."""
    return int(_function("clprofRangeStart")(_encode(name)))


def range_stop(started: int) -> None:
    """Close a range from `range_start`."""
    _function("clprofRangeStop")(started)


def name_object(handle: object, name: str) -> None:
    """Name a PyOpenCL queue, buffer, array, SVM allocation or other object, or one given by its raw handle."""
    if not _is_present():
        return
    try:
        address = _address(handle)
    except Exception as error:
        # A program must not fail only because it is being profiled.
        warnings.warn(f"clprof cannot name a {type(handle).__name__} {name!r}: {error}", stacklevel=2)
    else:
        _function("clprofNameObject")(address, _encode(name))


def _address(thing: Any) -> int:
    """The handle of an object, or an address in its shared memory."""
    # An array names the memory behind it, of which an empty one has none.
    thing = getattr(thing, "base_data", thing)
    if thing is None:
        return 0
    for attribute in ("svm_ptr", "int_ptr"):
        if hasattr(thing, attribute):
            return int(getattr(thing, attribute))
    if isinstance(thing, numbers.Integral):
        return int(thing)
    if hasattr(thing, "__array_interface__"):
        return int(thing.__array_interface__["data"][0])
    if isinstance(thing, (ctypes.c_void_p, ctypes._Pointer)):
        return ctypes.cast(thing, ctypes.c_void_p).value or 0
    raise TypeError("it is no OpenCL object, array or handle")


def flush() -> bool:
    """Put the calls so far, and every command that has ended, in the trace's file.

    It does not wait for the device. The result is whether they are there, which is never so without the layer.
    """
    return bool(_function("clprofFlush")())


def pause() -> None:
    """Stop recording in this process."""
    _function("clprofPause")()


def resume() -> None:
    """Resume recording after `pause`, or start it in a run with --paused."""
    _function("clprofResume")()


class Range:
    """A range around a `with` block, or around each call of a decorated function."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        range_push(self.name)

    def __exit__(self, *exception: object) -> None:
        range_pop()

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        # Coroutines interleave on one thread, so they need ranges that may overlap.
        @functools.wraps(function)
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            started = range_start(self.name)
            try:
                return await function(*args, **kwargs)
            finally:
                range_stop(started)

        return cast(_Function, coroutine if inspect.iscoroutinefunction(function) else call)


@overload
def range(name: str) -> Range: ...
@overload
def range(name: _Function) -> _Function: ...
def range(name: str | Callable[..., Any]) -> Callable[..., Any]:
    """A context manager and decorator. As a bare `@clprof.range`, it takes the function's name."""
    if callable(name):
        return Range(getattr(name, "__qualname__", repr(name)))(name)
    return Range(name)
