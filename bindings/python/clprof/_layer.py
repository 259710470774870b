"""Finds the layer through the OpenCL loader that this process uses."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import importlib
import os
from collections.abc import Callable
from typing import Any

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "clprofMark": (None, ctypes.c_char_p),
    "clprofRangePush": (None, ctypes.c_char_p),
    "clprofRangePop": (None,),
    "clprofRangeStart": (ctypes.c_uint64, ctypes.c_char_p),
    "clprofRangeStop": (None, ctypes.c_uint64),
    "clprofNameObject": (None, ctypes.c_void_p, ctypes.c_char_p),
    "clprofPause": (None,),
    "clprofResume": (None,),
    "clprofFlush": (ctypes.c_int,),
    "clprofSubmit": (ctypes.c_uint64, ctypes.c_uint64),
    "clprofTraceFile": (ctypes.c_char_p,),
}


@functools.cache
def function(name: str) -> Callable[..., Any]:
    """The layer's function of this name, or one that does nothing."""
    look_up = _look_up()
    address = look_up(name.encode()) if look_up else None
    if not address:
        return _nothing
    return ctypes.CFUNCTYPE(*_SIGNATURES[name])(address)


def is_present() -> bool:
    """Whether the layer is in this process. If it is to be, this makes the loader start its drivers."""
    return function("clprofMark") is not _nothing


def forget() -> None:
    """Look for the layer again at the next use."""
    function.cache_clear()
    _look_up.cache_clear()


def installed_folder() -> str:
    """Where loaders look for the layers that they give to every program."""
    return os.environ.get("OPENCL_LAYER_PATH") or "/etc/OpenCL/layers"


def libraries() -> list[str]:
    """The paths of the shared libraries in this process."""
    with open("/proc/self/maps", "rb") as maps:
        paths = (os.fsdecode(line.rstrip(b"\n").split(maxsplit=5)[-1]) for line in maps)
        return [path for path in dict.fromkeys(paths) if ".so" in os.path.basename(path)]


def is_loader(path: str) -> bool:
    return os.path.basename(path).startswith("libOpenCL")


def _nothing(*_: object) -> int:
    return 0


@functools.cache
def _look_up() -> Callable[[bytes], int | None] | None:
    # A look-up makes the loader start its drivers. Without a layer, that is left to the program.
    if not os.environ.get("OPENCL_LAYERS") and not glob.glob(glob.escape(installed_folder()) + "/*.lay"):
        return None
    try:
        look_up = ctypes.CDLL(_loader()).clGetExtensionFunctionAddress
    except (OSError, AttributeError):
        return None
    look_up.restype, look_up.argtypes = ctypes.c_void_p, [ctypes.c_char_p]
    return look_up


def _loader() -> str:
    """The loader to ask. PyOpenCL's wheel bundles its own, which may find other drivers."""
    if not _loaded():
        with contextlib.suppress(ImportError):
            importlib.import_module("pyopencl")
    return _loaded() or "libOpenCL.so.1"


def _loaded() -> str | None:
    return min(filter(is_loader, libraries()), key=lambda path: "pyopencl" not in path, default=None)
