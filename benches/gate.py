"""Measures how often `clprof diff --fail-above 10` catches a kernel that is 20% slower.

Usage: python3 benches/gate.py [--clprof PATH] [--tries N] [--runs N] [--traces FOLDER]

Each try records benches/gate.c in three forms, by turns: the old one, the same again, and one with
20% more work. It prints the table of docs/diff.md. OCL_ICD_VENDORS chooses the driver.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = {"old": 3000, "same": 3000, "slower": 3600}


def trace(folder: Path, attempt: int, form: str, run: int) -> Path:
    return folder / f"{attempt}-{form}-{run}.pftrace"


def record(clprof: Path, folder: Path, tries: int, runs: int) -> None:
    """Records the traces that the folder lacks."""
    program = folder / "gate"
    subprocess.run(["cc", "-O2", ROOT / "benches/gate.c", "-o", program, "-lOpenCL"], check=True)
    # The first run fills the driver's cache of compiled kernels.
    subprocess.run([program, "1"], check=True)
    for attempt in range(tries):
        for run in range(runs):
            for form, rounds in ROUNDS.items():
                path = trace(folder, attempt, form, run)
                if not path.exists():
                    command = [str(clprof), "run", "--quiet", "-o", str(path)]
                    subprocess.run([*command, "--", program, str(rounds)], check=True)


def fails(clprof: Path, folder: Path, attempt: int, form: str, runs: int) -> bool:
    command = [str(clprof), "diff", "--fail-above", "10"]
    for flag, side in (("--old", "old"), ("--new", form)):
        command += [flag, *(str(trace(folder, attempt, side, run)) for run in range(runs))]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    if outcome.returncode not in (0, 1):
        raise SystemExit(outcome.stderr)
    return outcome.returncode == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clprof", type=Path, default=ROOT / "target/release/clprof")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5, help="the runs on each side")
    parser.add_argument("--traces", type=Path, help="keep the traces here, and reuse those there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.traces or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        record(options.clprof, folder, options.tries, options.runs)
        print("| Runs a side | +20% caught | False alarms |\n|--:|--:|--:|")
        for runs in sorted({1, min(3, options.runs), options.runs}):
            caught, false_alarms = (
                sum(fails(options.clprof, folder, n, form, runs) for n in range(options.tries))
                for form in ("slower", "same")
            )
            print(f"| {runs} | {caught} of {options.tries} | {false_alarms} of {options.tries} |")


if __name__ == "__main__":
    main()
