"""`with clprof.profile() as p:`, and what `p` can tell afterwards."""

from __future__ import annotations

import html
import itertools
import json
import os
import re
import shutil
import threading
import time
import warnings
from collections.abc import Sequence
from typing import Any

from . import _annotations, _command, _enable, _layer
from ._command import Error
from ._recording import Attachment, TemporaryFile, trace_of_run

Row = dict[str, Any]

DEFAULT_WAIT = 10.0

# The report splits only the time between these marks, and so leaves out that of attaching and detaching.
_BEGINS, _ENDS = "clprof.profile() begins", "clprof.profile() ends"

# The warnings about a trace that has no end yet. They do not concern a block, which was flushed when it ended.
_ABOUT_THE_END = re.compile("still running|still being written|the trace stops before")


class NothingRecorded(Error):
    """A block that shares its trace has neither a call nor a command in it."""


class _Blocks:
    """The blocks that are open in this process. It can have only one attachment, so they share it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.numbers = itertools.count(1)
        self.attachment: Attachment | None = None
        self.count = 0


_blocks = _Blocks()
os.register_at_fork(after_in_child=lambda: _Blocks.__init__(_blocks))


def profile(*, wait: float = DEFAULT_WAIT, **options: object) -> Profile:
    """Record what all threads of this process do with OpenCL during a `with` block.

    The end of the block waits up to `wait` seconds for the commands that are still running. The other keywords are
    options of `clprof attach`, such as `stacks=True` or `kernels="gemm"`.
    """
    return Profile(_command.flags(options), wait)


class Profile:
    """One block, and after its end the results. Its temporary trace is removed when it is dropped."""

    def __init__(self, flags: Sequence[str] = (), wait: float = DEFAULT_WAIT, preferred: Sequence[str] = ()) -> None:
        """`preferred` are flags that the user has not asked for, so a block that cannot have them gives no warning."""
        self._flags, self._wait, self._preferred = list(flags), wait, list(preferred)
        self._trace: os.PathLike[str] | None = None
        self._pid: int | None = None
        self._has_ended = False
        # Whether the trace went on after the block.
        self._is_shared = False
        # A block that joins a recording is a range in it.
        self._selection: list[str] = []
        self._range = 0

    def __enter__(self) -> Profile:
        if self._pid is not None:
            raise Error("a profile records one block; call clprof.profile() again for the next")
        _enable.need_layer()
        with _blocks.lock:
            self._trace = _blocks.attachment.trace if _blocks.attachment else trace_of_run()
            if self._trace:
                if self._flags:
                    ignored = " ".join(self._flags)
                    warnings.warn(f"clprof is already recording this process, and ignores {ignored}", stacklevel=2)
                name = f"block {next(_blocks.numbers)} of process {os.getpid()}"
                self._selection = ["--range", _command.exactly(name)]
                self._range = _annotations.range_start(name)
                if not self._range:
                    raise Error("a block is a range in the recording that is under way, whose --domains lacks 'user'")
            else:
                given = {flag.partition("=")[0] for flag in self._flags}
                _blocks.attachment = Attachment([flag for flag in self._preferred if flag not in given] + self._flags)
                self._trace = _blocks.attachment.trace
            _blocks.count += 1
            self._pid = os.getpid()
        if not self._range:
            _annotations.mark(_BEGINS)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._pid != os.getpid():
            return
        if self._range:
            _annotations.range_stop(self._range)
        else:
            _annotations.mark(_ENDS)
        try:
            is_idle = kind is KeyboardInterrupt or _wait_for_commands(self._wait)
        finally:
            self._end()
        if not is_idle:
            warnings.warn(
                f"clprof waited {self._wait:g} s at the end of the block, and some commands have still not ended; "
                "they are in no total. Use profile(wait=SECONDS) to wait longer",
                stacklevel=2,
            )

    def _end(self) -> None:
        with _blocks.lock:
            _blocks.count -= 1
            self._is_shared = bool(self._selection) or _blocks.count > 0
            if _blocks.attachment and _blocks.count == 0:
                attachment, _blocks.attachment = _blocks.attachment, None
                attachment.detach()
            elif not _annotations.flush():
                raise Error("the block's records could not be written to the trace")
            elif self._trace and not self._selection:
                # A block of another thread keeps the attachment going.
                shared, self._trace = self._trace, TemporaryFile()
                shutil.copyfile(shared, self._trace)
        self._has_ended = True

    def report(self, **options: object) -> Row:
        """The JSON report. The keywords are options of `clprof report`, such as `by="shape"`."""
        report: Row = json.loads(self._report("json", options))
        return report

    def text(self, **options: object) -> str:
        """The report for a terminal, which `print(p)` shows too."""
        return self._report("text", options)

    def html(self, **options: object) -> str:
        """The report as one page, which a notebook shows for `p`."""
        return self._report("html", options)

    def commands(self) -> list[Row]:
        """A row for each kernel, transfer and marker, in the order in which they were enqueued."""
        return sorted(self._rows("commands"), key=lambda row: row["command_id"])

    def calls(self) -> list[Row]:
        """A row for each call, in the order of time."""
        return sorted(self._rows("calls"), key=lambda row: row["start_ns"])

    def allocations(self) -> list[Row]:
        """A row for each buffer, image and SVM allocation that was made in the block."""
        rows = (row for row in self._rows("memory") if row["alloc_ns"] is not None)
        return sorted(rows, key=lambda row: row["alloc_ns"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trace. If the block joined a recording, that is all of it so far, with the block as a range."""
        shutil.copyfile(self._path(), path)

    def __str__(self) -> str:
        return self.text() if self._has_ended else repr(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        try:
            text, page = self.text(), self.html()
        except Error as error:
            return {"text/plain": f"clprof: {error}"}
        # The frame keeps the page's styles out of the notebook. Its links would lead there without a base.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width: 100%; height: 640px; border: 0; resize: vertical"
        frame = f'<iframe title="clprof" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        return {"text/plain": text, "text/html": frame}

    def _path(self) -> os.PathLike[str]:
        if not (self._trace and self._has_ended):
            raise Error("a profile has results only after its block has been recorded to its end")
        return self._trace

    def _read(self, *arguments: str) -> tuple[str, str]:
        """Run a command on the block's part of the trace, and give its output and its messages."""
        result = _command.attempt(*arguments, *self._selection, self._path())
        if result.returncode == 0:
            return result.stdout, result.stderr
        if self._selection and "no call or command is left" in result.stderr:
            raise NothingRecorded("the block made no OpenCL call that was recorded")
        raise _command.failure(result.stderr, result.returncode)

    def _report(self, format: str, options: dict[str, object]) -> str:
        return self._read("report", "--format", format, *_command.flags(options))[0]

    def _rows(self, what: str) -> list[Row]:
        try:
            lines, messages = self._read("export", "--what", what, "--format", "jsonl")
        except NothingRecorded:
            return []
        is_filtered = any(flag.startswith(("--summary-only", "--domains")) for flag in self._flags)
        # Unlike a report, rows cannot say by themselves that some are missing.
        for message in re.split(r"^clprof: (?:warning: )?", messages, flags=re.MULTILINE):
            message = " ".join(message.split())
            is_expected = (message.startswith("there are no ") and not is_filtered) or (
                self._is_shared and _ABOUT_THE_END.search(message)
            )
            if message and not is_expected:
                warnings.warn(f"clprof: {message}", stacklevel=3)
        return [json.loads(line) for line in lines.split("\n") if line]


def _wait_for_commands(seconds: float) -> bool:
    """Wait for the commands that have been enqueued by now, and say whether they ended in time."""
    step, deadline, pause = _layer.function("clprofSubmit"), time.monotonic() + seconds, 0.0002
    pending = step(0)
    while pending and time.monotonic() < deadline:
        time.sleep(pause)
        pending, pause = step(pending), min(2 * pause, 0.01)
    return not pending
