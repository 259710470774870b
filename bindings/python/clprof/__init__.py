"""Marks, ranges and names for OpenCL programs that are profiled with clprof.

Without the layer, everything here does nothing.

    with clprof.range("step"):
        program.blur(queue, shape, None, image)
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast, overload

from ._layer import function as _function

__all__ = [
    "Range",
    "mark",
    "name_object",
    "pause",
    "range",
    "range_pop",
    "range_push",
    "range_start",
    "range_stop",
    "resume",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Object(Protocol):
    @property
    def int_ptr(self) -> int: ...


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


def name_object(handle: _Object | int, name: str) -> None:
    """Name a PyOpenCL queue, buffer or other object, or one given by its raw handle."""
    address = handle if isinstance(handle, int) else handle.int_ptr
    _function("clprofNameObject")(address, _encode(name))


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
