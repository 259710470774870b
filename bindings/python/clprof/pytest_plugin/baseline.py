"""A baseline is a folder with a trace for each test. `clprof diff` judges a test against its trace."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from .. import Profile, _command
from .._recording import TemporaryFile


def path_of(folder: Path, test: str) -> Path:
    """The file for a test. The hash keeps apart the ids that are the same without their odd characters."""
    digest = hashlib.sha256(test.encode(errors="backslashreplace")).hexdigest()[:8]
    return folder / f"{re.sub(r'[^A-Za-z0-9_]+', '-', test).strip('-')[-120:]}-{digest}.pftrace"


def regression(old: Path, profile: Profile, range_name: str, limit: float) -> str | None:
    """The comparison of a test with its baseline, unless it passes."""
    new = TemporaryFile()
    profile.save(new)
    # Calls and the peak of memory are left out, because they depend on what earlier tests have cached.
    gate = ["--fail-above", f"{limit:g}", "--fail-on", "kernels,transfers", "--range", _command.exactly(range_name)]
    result = _command.attempt("diff", "--same-work", *gate, old, new)
    if result.returncode == 0:
        return None
    verdict = "is slower than" if result.returncode == 1 else "cannot be compared with"
    return f"clprof: the test {verdict} its baseline\n\n{result.stdout}{result.stderr}".rstrip()
