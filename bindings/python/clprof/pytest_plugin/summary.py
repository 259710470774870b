"""The table at the end of the session. It is made from the tests' reports, so it works with pytest-xdist."""

from __future__ import annotations

from typing import Any

import pytest

MOST_ROWS = 20


def size(count: int) -> str:
    unit = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**unit:.2f} {' KMGT'[unit]}iB" if unit else f"{count} B"


def duration(ns: int) -> str:
    for unit, scale in (("ns", 1), ("µs", 1e3), ("ms", 1e6)):
        if ns < 999.5 * scale:
            return f"{ns / scale:.3g} {unit}"
    return f"{ns / 1e9:.2f} s"


def _first_of(tests: list[str]) -> str:
    return tests[0] + (f" and {len(tests) - 1} more" if len(tests) > 1 else "")


class Summary:
    def __init__(self) -> None:
        self.tests: dict[str, dict[str, Any]] = {}
        self.problems: dict[str, list[str]] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        figures = {key.removeprefix("clprof_"): value for key, value in report.user_properties if key[:7] == "clprof_"}
        if "problem" in figures:
            self.problems.setdefault(str(figures["problem"]), []).append(report.nodeid)
        if figures.get("commands") or figures.get("leaks"):
            self.tests[report.nodeid] = figures

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        write = terminalreporter.write_line
        terminalreporter.section("clprof")
        for problem, tests in self.problems.items():
            write(f"{_first_of(tests)}: {problem}", yellow=True)
        if not self.tests:
            write("No OpenCL command of any test was recorded.")
            return
        write(f"{'Device time':>11}  {'Commands':>8}  {'Leaked':>16}  Test")
        ordered = sorted(self.tests.items(), key=lambda item: -item[1]["device_ns"])
        most = len(ordered) if config.option.verbose > 0 else MOST_ROWS
        shown = ordered[:most] + [item for item in ordered[most:] if item[1].get("leaks")]
        for test, figures in shown:
            time = (">" if figures["untimed_commands"] else "") + duration(figures["device_ns"])
            leaks = figures.get("leaks")
            leaked = f"{size(figures['leaked_bytes'])} in {leaks}" if leaks else "?" if leaks is None else "-"
            write(f"{time:>11}  {figures['commands']:>8,}  {leaked:>16}  {test}", red=bool(leaks))
        if len(shown) < len(ordered):
            write(f"and {len(ordered) - len(shown)} more; -v shows all")
        if any(figures["untimed_commands"] for _, figures in shown):
            write("A time with > leaves out commands that were not timed.")
        if any("leaks" not in figures for _, figures in shown):
            write("Leaks are judged only in tests that pass.")
        if lacking := [test for test, figures in ordered if figures.get("lacks_baseline")]:
            write(f"The baseline has no trace of {_first_of(lacking)}.", yellow=True)
