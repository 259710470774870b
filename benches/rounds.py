"""Runs the rows of a benchmark in interleaved rounds, and gives their ratios with intervals."""

import math
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

LONGEST_RUN_S = 120


@dataclass
class Result:
    """One process. Its times are for one operation, in each of its turns."""

    walls_ns: list[float]
    cpus_ns: list[float]
    peak_mib: float
    bytes_written: int

    @property
    def wall_ns(self) -> float:
        return statistics.median(self.walls_ns)

    @property
    def cpu_ns(self) -> float:
        """The mean, because the writer's work need not fall evenly on the turns."""
        return statistics.fmean(self.cpus_ns)


class Process:
    """A program in an empty folder. It prints its times as launch.c does, or is timed as a whole."""

    def __init__(self, words: list[str], takes_turns: bool, cleanup: ExitStack) -> None:
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.errors = cleanup.enter_context(tempfile.TemporaryFile("w+"))
        self.lines: list[str] = []
        self.started = time.perf_counter()
        self.child = subprocess.Popen(
            words,
            cwd=self.folder,
            env={**os.environ, **({"BENCH_TURNS": "1"} if takes_turns else {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        cleanup.enter_context(self.child)
        cleanup.callback(self.child.kill)
        watchdog = threading.Timer(LONGEST_RUN_S, self.child.kill)
        watchdog.start()
        cleanup.callback(watchdog.cancel)

    def wait_until_ready(self) -> None:
        while self.child.stdout and (line := self.child.stdout.readline()) not in ("ready\n", ""):
            self.lines.append(line)

    def take_turn(self) -> None:
        if self.child.stdin and self.child.poll() is None:
            self.child.stdin.write("\n")
            self.child.stdin.flush()
            self.wait_until_ready()

    def finish(self) -> Result | str:
        """The result, or why there is none."""
        self.lines += self.child.communicate()[0].splitlines()
        whole_ns = (time.perf_counter() - self.started) * 1e9
        self.errors.seek(0)
        errors = self.errors.read()
        if self.child.returncode or "were lost" in errors:
            return f"exit {self.child.returncode}: {errors[-200:].strip()}"
        modes = (["bare"], ["queue"], ["floor"])
        own = [words[2:] for words in map(str.split, self.lines) if words[1:2] in modes]
        turns = [[*map(float, words), 0.0] for words in own] or [[whole_ns, 0.0, 0.0]]
        written = sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())
        walls, cpus = ([turn[column] for turn in turns] for column in (0, 1))
        return Result(walls, cpus, turns[-1][2] / 1024, written)


def run_alone(words: list[str]) -> Result | str:
    with ExitStack() as cleanup:
        return Process(words, False, cleanup).finish()


def run_round(rows: dict[str, list[str]], turns: int) -> dict[str, Result | str]:
    """Runs a new process for each row: one after another, or else side by side in `turns` turns."""
    names = random.sample(list(rows), len(rows))
    if turns == 1:
        return {name: run_alone(rows[name]) for name in names}
    with ExitStack() as cleanup:
        processes = {name: Process(rows[name], True, cleanup) for name in names}
        for process in processes.values():
            process.wait_until_ready()
        for _ in range(turns):
            for name in random.sample(names, len(names)):
                processes[name].take_turn()
        # A driver may take long to shut down, so all of them begin with that at once.
        for process in processes.values():
            if process.child.stdin:
                process.child.stdin.close()
                process.child.stdin = None
        return {name: process.finish() for name, process in processes.items()}


@dataclass
class Ratio:
    """A geometric mean over rounds, and half the width of its 95% interval."""

    value: float
    margin: float

    @staticmethod
    def of(ratios: list[float]) -> "Ratio":
        logs, freedom = [math.log(ratio) for ratio in ratios], len(ratios) - 1
        value = math.exp(statistics.fmean(logs))
        if freedom == 0:
            return Ratio(value, math.inf)
        # This is close to Student's t.
        t = 1.96 + 2.4 / freedom + 8.3 / freedom**3
        return Ratio(value, value * t * statistics.stdev(logs) / math.sqrt(len(logs)))

    def __str__(self) -> str:
        return f"{self.value:.3f} ±{self.margin:.3f}"


def wall_ratio(runs: list[Result], references: list[Result]) -> Ratio:
    """A process has its own luck in where it runs, so all the turns of a round count as one pair."""
    pairs = (zip(run.walls_ns, other.walls_ns) for run, other in zip(runs, references))
    return Ratio.of([statistics.median(wall / other for wall, other in turns) for turns in pairs])


def cpu_ratio(runs: list[Result], references: list[Result]) -> Ratio:
    return Ratio.of([run.cpu_ns / other.cpu_ns for run, other in zip(runs, references)])
