"""The recording that blocks read from: an attachment to this process, or a trace that is being written anyway."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

from . import _command, _layer


class TemporaryFile:
    """A path in a private folder, which is removed when this object is dropped."""

    def __init__(self, name: str = "block.pftrace") -> None:
        folder = tempfile.mkdtemp(prefix="clprof.")
        self.path = Path(folder, name)
        weakref.finalize(self, _remove, folder, os.getpid())

    def __fspath__(self) -> str:
        return str(self.path)


def _remove(folder: str, owner: int) -> None:
    # A forked child that exits must leave its parent's traces alone.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def trace_of_run() -> Path | None:
    """The trace that `clprof run` or the bare layer is writing of this process."""
    if own := _layer.function("clprofTraceFile")():
        return Path(os.fsdecode(own))
    if not (spool := os.environ.get("CLPROF_SPOOL")):
        return None
    # The run names its trace before it serves this process.
    _layer.function("clprofFlush")()
    path = Path(spool, "trace").resolve()
    if not path.is_file():
        raise _command.Error("this process runs under 'clprof run', whose trace is no file that can be read back")
    return path


class Attachment:
    """`clprof attach`, recording this process from another. If this process dies, that one ends by itself."""

    def __init__(self, flags: list[str]) -> None:
        self.trace = TemporaryFile()
        # The name of a trace is a pattern, in which a percent sign must be doubled.
        output = str(self.trace.path).replace("%", "%%")
        self._process = subprocess.Popen(
            [_command.executable(), "attach", "--piped", "--quiet", "--output", output, *flags, str(os.getpid())],
            env=_command.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # Ctrl-C, and a notebook's interrupt, go to the whole process group.
            start_new_session=True,
        )
        assert self._process.stdout
        try:
            if self._process.stdout.readline() != "attached\n":
                raise _command.failure(self._process.communicate()[1], self._process.returncode)
        except KeyboardInterrupt:
            with contextlib.suppress(_command.Error):
                self.detach()
            raise

    def detach(self) -> None:
        """Stop recording, and wait until the trace is whole."""
        # Closing the pipe is not enough, because a forked child may hold it open.
        stderr = self._process.communicate("\n")[1]
        if self._process.returncode != 0:
            raise _command.failure(stderr, self._process.returncode)
