"""`pytest --clprof`: the device time and the leaks of each test. Without its options the plugin does nothing."""

from __future__ import annotations

import argparse
import math
import os
from pathlib import Path

import pytest

from .. import Error, enable

ALLOW_LEAKS = "clprof_allow_leaks"


def _percent(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("clprof", "profiling OpenCL with clprof").addoption
    add("--clprof", action="store_true", help="show each test's device time and leaked memory")
    add("--clprof-fail-on-leak", action="store_true", help="as --clprof, and fail a test that leaks OpenCL memory")
    add("--clprof-save", metavar="DIR", help="as --clprof, and keep each test's trace in DIR, as a baseline")
    add("--clprof-baseline", metavar="DIR", help="as --clprof, and fail a test that is slower than its trace in DIR")
    add("--clprof-fail-above", metavar="PERCENT", type=_percent, help="how much slower it may be (default: 20)")


def _is_wanted(options: argparse.Namespace) -> bool:
    return bool(options.clprof or options.clprof_fail_on_leak or options.clprof_save or options.clprof_baseline)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Enable clprof before any conftest.py, which may call OpenCL."""
    if _is_wanted(early_config.known_args_namespace):
        _enable()


def _enable() -> None:
    try:
        enable()
    except Error as error:
        raise pytest.UsageError(f"--clprof: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{ALLOW_LEAKS}: --clprof-fail-on-leak lets this test keep OpenCL memory")
    options = config.option
    if options.clprof_fail_above is not None and not options.clprof_baseline:
        raise pytest.UsageError("--clprof-fail-above needs --clprof-baseline")
    if not _is_wanted(options):
        return
    from .recorder import Recorder, Settings
    from .summary import Summary

    # Tests may change the working folder.
    folders = (options.clprof_save, options.clprof_baseline)
    save, baseline = (Path(folder).absolute() if folder else None for folder in folders)
    if baseline and not any(baseline.glob("*.pftrace")):
        raise pytest.UsageError(f"--clprof-baseline: there is no trace in {baseline}; make them with --clprof-save")
    if (save or baseline) and os.environ.get("CLPROF_SPOOL"):
        raise pytest.UsageError("a baseline has a trace for each test, so it cannot be used under 'clprof run'")
    _enable()
    limit = 20 if options.clprof_fail_above is None else options.clprof_fail_above
    settings = Settings(options.clprof_fail_on_leak, ALLOW_LEAKS, save, baseline, limit)
    config.pluginmanager.register(Recorder(settings), "clprof-recorder")
    config.pluginmanager.register(Summary(), "clprof-summary")
