"""Gets the layer into this process, on standby."""

from __future__ import annotations

import contextlib
import ctypes
import os
import warnings

from . import _command, _layer
from ._command import Error

_LAYER = "libcl_profiler_layer.so"
_FORWARDER = "libclprof_forward.so"

_TOO_LATE = (
    "it is too late to enable clprof, because OpenCL has already started in this process; call clprof.enable() "
    "before the first OpenCL call, or in a notebook restart the kernel and run '%load_ext clprof' first"
)


def enable(**options: object) -> None:
    """Prepare this process for `profile()`. Call it before the first OpenCL call; after that it raises `Error`.

    It starts no driver, and nothing is recorded outside the blocks. The keywords are recording options for all
    blocks, such as `call_args=True`. If the process already has the layer, as under `clprof run`, it does nothing.
    """
    libraries = _layer.libraries()
    names = set(map(os.path.basename, libraries))
    if _LAYER in names or os.environ.get("CLPROF_SPOOL"):
        if options:
            warnings.warn("clprof is already in this process, so these options are ignored", stacklevel=2)
        return
    if _has_driver(libraries):
        raise Error(_TOO_LATE)

    layers = [path for path in os.environ.get("OPENCL_LAYERS", "").split(":") if path]
    if _LAYER not in map(os.path.basename, layers):
        os.environ["OPENCL_LAYERS"] = ":".join([_layer_path(), *layers])
        # Unlike CLPROF_STANDBY, this is no option that a `clprof run` started from here would take over.
        os.environ["CLPROF_ENABLED"] = "1"
    for name, value in options.items():
        if value is not None:
            os.environ[f"CLPROF_{name.upper()}"] = _command.text_of(int(value) if isinstance(value, bool) else value)
    # The forwarding library serves loaders without layer support. As a global library it hears of later ones too.
    if _FORWARDER not in names and os.environ.get("CLPROF_FORWARD", "").lower() not in ("0", "off", "no", "false"):
        ctypes.CDLL(_command.run("layer", "path", "--forwarder").removesuffix("\n"), ctypes.RTLD_GLOBAL)
    _layer.forget()


def need_layer() -> None:
    """Start the layer, or say why that cannot be done."""
    if not _layer.is_present():
        enable()
        if not _layer.is_present():
            raise Error("the OpenCL loader has not loaded clprof's layer, or has no driver; see 'clprof doctor'")


def _layer_path() -> str:
    # A second copy beside the one of `clprof layer install` would record every call again.
    installed = os.path.join(_layer.installed_folder(), _LAYER)
    return installed if os.path.isfile(installed) else _command.run("layer", "path").removesuffix("\n")


def _has_driver(libraries: list[str]) -> bool:
    """Whether a loader has loaded a driver. It does so at the first call, and reads OPENCL_LAYERS only then."""
    loaders = {_look_up_function(path) for path in libraries if _layer.is_loader(path)}
    # Every driver defines this function too. A library that merely links to a loader gives the loader's.
    return bool(loaders) and any(_look_up_function(path) not in {*loaders, None} for path in libraries)


def _look_up_function(library: str) -> int | None:
    with contextlib.suppress(OSError, AttributeError):
        function = ctypes.CDLL(library, os.RTLD_NOLOAD | os.RTLD_LAZY).clGetExtensionFunctionAddress
        return ctypes.cast(function, ctypes.c_void_p).value
    return None
