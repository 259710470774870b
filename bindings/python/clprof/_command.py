"""Runs the `clprof` command, which does all recording and analysis for this package."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path


class Error(RuntimeError):
    """clprof cannot do what it was asked to. The message says why."""


@functools.cache
def executable() -> str:
    """The command that was installed with this package, whose folder need not be on PATH in a notebook."""
    # The package lies in FOLDER, PREFIX/lib/python3/dist-packages or PREFIX/lib/python3.X/site-packages.
    folders = Path(__file__).absolute().parents[1]
    for prefix in (folders, folders.parent.parent.parent):
        if found := shutil.which(str(prefix / "bin" / "clprof")):
            return found
    if found := shutil.which("clprof"):
        return os.path.abspath(found)
    raise Error("the clprof command is neither beside this package nor on PATH; install the wheel, which has both")


def text_of(value: object) -> str:
    """The value of an option as a user would type it."""
    return ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def flags(options: Mapping[str, object]) -> list[str]:
    """The flags for keyword arguments: `exclude_kernels="a"` gives `--exclude-kernels=a`."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={text_of(value)}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def exactly(name: str) -> str:
    """The regular expression that matches only `name`, in the command's dialect."""
    return "^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name) + "$"


def environment() -> dict[str, str]:
    """The command's variables. A Jupyter kernel asks its children for colours, which would end up in strings."""
    return {name: value for name, value in os.environ.items() if name not in ("CLICOLOR_FORCE", "FORCE_COLOR")}


def attempt(*arguments: str | os.PathLike[str]) -> subprocess.CompletedProcess[str]:
    """Run the command, whatever its exit status."""
    return subprocess.run(
        [executable(), *arguments],
        stdin=subprocess.DEVNULL,
        env=environment(),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )


def run(*arguments: str | os.PathLike[str]) -> str:
    """Run the command, and give its output."""
    result = attempt(*arguments)
    if result.returncode != 0:
        raise failure(result.stderr, result.returncode)
    return result.stdout


def failure(stderr: str, status: int) -> Error:
    """The exception for a command that has failed, without the advice on its usage."""
    if status < 0:
        return Error(f"the clprof command was killed by signal {-status}")
    # Warnings come before the error.
    message = re.split(r"^(?:clprof|error): ", stderr, flags=re.MULTILINE)[-1]
    message = re.split(r"\n\nUsage:|\n\nFor more information", message)[0].strip()
    if "cannot be chosen at attach time" in message:
        message += "; in Python, give it to clprof.enable()"
    return Error(message or f"the clprof command ended with status {status}")
