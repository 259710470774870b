"""Compares each estimate of the advice with what its fix really saves.

Usage: python3 benches/twins.py [CLPROF]

Runs each program of tests/programs/advice.c and its twin without clprof, and prints the table of
docs/advice.md. OCL_ICD_VENDORS chooses the driver. The machine should be otherwise idle.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 5
RULES = [
    "small-blocking-transfers",
    "finish-after-every-launch",
    "repeated-build",
    "allocation-in-loop",
    "poor-local-size",
    "too-few-work-items",
    "launch-bound",
]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True)


def work_ms(program: Path, rule: str, variant: str) -> float:
    return int(run(program, rule, variant).stderr.split()[-2]) / 1e6


def estimate_ms(clprof: str | Path, program: Path, rule: str) -> float:
    """Zero if the rule gives none."""
    trace = program.with_suffix(".pftrace")
    run(clprof, "run", "--quiet", "-o", trace, "--", program, rule, "slow")
    advice = json.loads(run(clprof, "report", "--format", "json", trace).stdout)["advice"]
    return next(float(each["cost_ns"] or 0) for each in advice if each["rule"] == rule) / 1e6


def main() -> None:
    clprof = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/clprof"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "advice"
        run("cc", "-O2", ROOT / "tests/programs/advice.c", "-o", program, "-lOpenCL")
        print("| Rule | Slow | Fixed | Saved | Estimate |\n|---|---|---|---|---|")
        for rule in RULES:
            rounds = [
                (
                    work_ms(program, rule, "slow"),
                    work_ms(program, rule, "fixed"),
                    estimate_ms(clprof, program, rule),
                )
                for _ in range(ROUNDS)
            ]
            slow, fixed, estimate = map(statistics.median, zip(*rounds, strict=True))
            cells = [f"{ms:.0f} ms" for ms in (slow, fixed, slow - fixed)]
            cells.append(f"{estimate:.0f} ms" if estimate else "none")
            print(f"| `{rule}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
