"""Records each test from its set-up to its tear-down, and judges it."""

from __future__ import annotations

import gc
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from .. import Error, Profile, range_start, range_stop
from .._profile import NothingRecorded, Row
from . import baseline
from .summary import size

MOST_LEAKS_LISTED = 10

Wrapper = Generator[None, Any, None]


@dataclass
class Settings:
    fail_on_leak: bool
    leak_marker: str
    save: Path | None
    baseline: Path | None
    limit: float

    @property
    def flags(self) -> list[str]:
        """A leak is listed with its line, and a baseline is kept small."""
        return ["--stacks"] * self.fail_on_leak + ["--compress"] * bool(self.save)

    @property
    def is_gate(self) -> bool:
        """Whether a test that cannot be judged must fail."""
        return bool(self.fail_on_leak or self.baseline or self.save)


@dataclass
class _Test:
    """The test that is being recorded."""

    profile: Profile
    has_passed: bool = False
    # When fixtures that outlive the test were set up, by the trace's clock. Their memory is no leak of the test.
    shared_setups: list[range] = field(default_factory=list)


def _now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.test: _Test | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Wrapper:
        self._abandon()
        try:
            self.test = _Test(Profile(preferred=self.settings.flags).__enter__())
        except Error as error:
            pytest.exit(f"--clprof: {error}", pytest.ExitCode.USAGE_ERROR)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        start = _now_ns()
        yield
        if self.test and fixturedef.scope != "function":
            self.test.shared_setups.append(range(start, _now_ns()))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        started = range_start(item.nodeid)
        yield
        range_stop(started)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Wrapper:
        report = (yield).get_result()
        if self.test and report.when == "call":
            self.test.has_passed = report.passed
        if self.test and report.when == "teardown":
            test, self.test = self.test, None
            test.has_passed &= report.passed
            try:
                failures = self._judge(item, test, report.user_properties)
            except (Error, OSError) as error:
                failures = [f"clprof: {error}"] if self.settings.is_gate else []
                report.user_properties.append(("clprof_problem", str(error)))
            if failures and report.passed:
                report.outcome, report.longrepr = "failed", "\n\n".join(failures)

    def pytest_sessionfinish(self) -> None:
        self._abandon()

    def _abandon(self) -> None:
        """End the recording of a test that was interrupted."""
        if self.test:
            test, self.test = self.test, None
            test.profile.__exit__(KeyboardInterrupt)

    def _judge(self, item: pytest.Item, test: _Test, properties: list[tuple[str, object]]) -> list[str]:
        """End the recording, add its figures to `properties`, and give the reasons why the test fails."""
        # pytest drops the values of the fixtures only after this report.
        (getattr(item, "funcargs", None) or {}).clear()
        gc.collect()
        test.profile.__exit__(None)
        try:
            report = test.profile.report()
        except NothingRecorded:
            report = {"ranges": [], "processes": []}
        if gap := next(filter(None, map(_gap, report["processes"])), None):
            raise Error(f"the test cannot be judged, because {gap}")
        call: Row = next((row for row in report["ranges"] if row["name"] == item.nodeid), {})
        properties += [(f"clprof_{key}", call.get(key, 0)) for key in ("device_ns", "commands", "untimed_commands")]
        # The traceback of a failed test holds on to all that it made.
        if not test.has_passed:
            return []

        failures = []
        leaks = _leaks(test)
        properties += [("clprof_leaks", len(leaks)), ("clprof_leaked_bytes", _bytes(leaks))]
        if leaks and self.settings.fail_on_leak and not item.get_closest_marker(self.settings.leak_marker):
            failures.append(_describe(leaks))
        if self.settings.baseline:
            old = baseline.path_of(self.settings.baseline, item.nodeid)
            if old.is_file():
                failures += filter(None, [baseline.regression(old, test.profile, item.nodeid, self.settings.limit)])
            elif call.get("device_ns"):
                properties.append(("clprof_lacks_baseline", True))
        if self.settings.save and not failures:
            new = baseline.path_of(self.settings.save, item.nodeid)
            new.parent.mkdir(parents=True, exist_ok=True)
            new.unlink(missing_ok=True)
            if call.get("device_ns"):
                test.profile.save(new)
        return failures


def _gap(process: Row) -> str | None:
    """Why the recording of a process may lack commands or allocations."""
    if process["lost_records"]:
        return "records were lost"
    if process["paused_ns"]:
        return "recording was paused"
    if process["options"].get("domains", "all") != "all":
        return "--domains leaves a part out"
    return "--summary-only keeps no allocations" if process["options"].get("summary-only", "0") != "0" else None


def _leaks(test: _Test) -> list[Row]:
    """The memory that the test has made and not freed, largest first."""
    kept = (row for row in test.profile.allocations() if row["free_ns"] is None)
    own = (row for row in kept if not any(row["alloc_ns"] in setup for setup in test.shared_setups))
    return sorted(own, key=lambda row: -row["bytes"])


def _bytes(leaks: list[Row]) -> int:
    return sum(row["bytes"] for row in leaks if not row["view_of"])


def _describe(leaks: list[Row]) -> str:
    lines = [f"clprof: the test leaked {size(_bytes(leaks))} of OpenCL memory"]
    for row in leaks[:MOST_LEAKS_LISTED]:
        name = f" {row['name']!r}" if row["name"] else ""
        view = f", a view of {row['view_of']}" if row["view_of"] else ""
        site = f", made at {row['site']}" if row["site"] else ""
        lines.append(f"  {row['type']} {row['id']}{name}: {size(row['bytes'])}{view}{site}")
    if len(leaks) > MOST_LEAKS_LISTED:
        lines.append(f"  and {len(leaks) - MOST_LEAKS_LISTED} more")
    return "\n".join(lines)
