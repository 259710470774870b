"""Profiles OpenCL from inside Python, and annotates programs that are profiled with clprof.

    clprof.enable()  # before the first OpenCL call
    with clprof.profile() as p:
        with clprof.range("step"):
            program.blur(queue, shape, None, image)
    print(p)

An import alone loads nothing. Without the layer, marks, ranges and names do nothing.
"""

from __future__ import annotations

from ._annotations import (
    Range,
    flush,
    mark,
    name_object,
    pause,
    range,
    range_pop,
    range_push,
    range_start,
    range_stop,
    resume,
)
from ._command import Error
from ._enable import enable
from ._magic import load_ipython_extension
from ._profile import Profile, profile

__all__ = [
    "Error",
    "Profile",
    "Range",
    "enable",
    "flush",
    "load_ipython_extension",
    "mark",
    "name_object",
    "pause",
    "profile",
    "range",
    "range_pop",
    "range_push",
    "range_start",
    "range_stop",
    "resume",
]
