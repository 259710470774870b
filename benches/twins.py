"""Compares each estimate of the advice with what its fix really saves.

Usage: python3 benches/twins.py [CLPROF [RULE...]]

Runs each program of tests/programs/advice.c and its twin, and prints the table of docs/advice.md.
Times are taken without clprof, and peaks of memory with it. OCL_ICD_VENDORS chooses the driver. The
machine should be otherwise idle.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 5
TIME_RULES = [
    "small-blocking-transfers",
    "finish-after-every-launch",
    "repeated-build",
    "unused-transfers",
    "read-back-in-loop",
    "pageable-transfers",
    "compilation",
    "allocation-in-loop",
    "poor-local-size",
    "too-few-work-items",
    "launch-bound",
]
MEMORY_RULES = ["memory-growth", "unused-allocations"]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True)


def work_ms(program: Path, rule: str, variant: str) -> float:
    return int(run(program, rule, variant).stderr.split()[-2]) / 1e6


def report(clprof: str | Path, program: Path, rule: str, variant: str) -> Any:
    trace = program.with_suffix(".pftrace")
    run(clprof, "run", "--quiet", "-o", trace, "--", program, rule, variant)
    return json.loads(run(clprof, "report", "--format", "json", trace).stdout)


def estimate(traced: Any, rule: str, key: str, per_unit: float, unit: str) -> str:
    """What the rule says is at stake, or why there is no figure."""
    figures = [advice[key] for advice in traced["advice"] if advice["rule"] == rule]
    if not figures:
        return "no advice"
    return f"{figures[0] / per_unit:.0f} {unit}" if figures[0] else "none"


def row(rule: str, slow: float, fixed: float, unit: str, said: str) -> str:
    cells = [f"{figure:.0f} {unit}" for figure in (slow, fixed, slow - fixed)]
    return f"| `{rule}` | {' | '.join(cells)} | {said} |"


def time_row(clprof: str | Path, program: Path, rule: str) -> str:
    rounds = [
        (work_ms(program, rule, "slow"), work_ms(program, rule, "fixed")) for _ in range(ROUNDS)
    ]
    slow, fixed = map(statistics.median, zip(*rounds, strict=True))
    traced = report(clprof, program, rule, "slow")
    return row(rule, slow, fixed, "ms", estimate(traced, rule, "cost_ns", 1e6, "ms"))


def memory_row(clprof: str | Path, program: Path, rule: str) -> str:
    reports = [report(clprof, program, rule, variant) for variant in ("slow", "fixed")]
    slow, fixed = (traced["memory"]["peak_bytes"] / 2**20 for traced in reports)
    return row(rule, slow, fixed, "MiB", estimate(reports[0], rule, "affected_bytes", 2**20, "MiB"))


def main() -> None:
    clprof = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/clprof"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "advice"
        run("cc", "-O2", ROOT / "tests/programs/advice.c", "-o", program, "-lOpenCL")
        print("| Rule | Slow | Fixed | Saved | Estimate |\n|---|--:|--:|--:|--:|")
        for rule in sys.argv[2:] or TIME_RULES + MEMORY_RULES:
            measure = memory_row if rule in MEMORY_RULES else time_row
            print(measure(clprof, program, rule), flush=True)


if __name__ == "__main__":
    main()
