"""One contender's work, and how it is measured in a process of its own."""

from __future__ import annotations

import os
import pickle
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.data import OUT, Model, Table

MOST_RUNS = 5
ENOUGH_SECONDS = 2.0
GIVE_UP_SECONDS = 300

Evidence = dict[str, Any]
"""Small facts about an answer. The key "holds" maps claims about it to whether they are true."""


@dataclass(frozen=True)
class Trial:
    """What a setup function returns, once it has done its imports. Only `work` is measured."""

    work: Callable[[], Any]
    evidence: Callable[[Any], Evidence]
    memory: Callable[[], int] | None = None
    """Peak bytes, where other processes do the work."""
    seconds: Callable[[Any], float] | None = None
    """The time that the program itself reports, where it cannot read Parquet."""


@dataclass(frozen=True)
class Job:
    """A call of `setup(table, **options)`. Equal jobs are measured once in a run."""

    setup: Callable[..., Trial]
    table: Table | None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> list[Table | Model]:
        values = (self.table, *self.options.values())
        return [value for value in values if isinstance(value, Table | Model)]

    def scaled(self, scale: float) -> Job:
        options = {
            name: value.scaled(scale) if isinstance(value, Table | Model) else value
            for name, value in self.options.items()
        }
        return replace(self, table=self.table and self.table.scaled(scale), options=options)


def job(setup: Callable[..., Trial], table: Table | None, **options: Any) -> Job:
    return Job(setup, table, options)


@dataclass(frozen=True)
class Result:
    seconds: float
    runs: int
    peak_bytes: int
    evidence: Evidence


class Failed(Exception):
    """A process ended with an error or ran out of time."""


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts from the peak of the parent process.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def child_peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def scratch(name: str) -> Path:
    """A path that is removed with the process that measures."""
    return Path(tempfile.gettempdir(), name)


def run_program(*arguments: object) -> str:
    return subprocess.run(
        [str(argument) for argument in arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def measure(task: Job) -> Result:
    trial = task.setup(task.table, **task.options)
    times: list[float] = []
    peak = 0
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        answer = None  # or freeing the last answer would be timed
        start = time.perf_counter()
        answer = trial.work()
        elapsed = time.perf_counter() - start
        times.append(trial.seconds(answer) if trial.seconds else elapsed)
        peak = peak or (trial.memory or peak_bytes)()
    return Result(min(times), len(times), peak, trial.evidence(answer))


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` in a new interpreter, with a temporary folder of its own."""
    OUT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=OUT.resolve()) as folder:
        exchange, log = Path(folder, "exchange"), Path(folder, "log")
        exchange.write_bytes(pickle.dumps((function, arguments)))
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as jobs; jobs.serve()", exchange],
                stdout=output,
                stderr=output,
                env=os.environ | {"TMPDIR": folder},
                process_group=0,
            )
        try:
            process.wait(GIVE_UP_SECONDS)
        except subprocess.TimeoutExpired:
            raise Failed(f"stopped after {GIVE_UP_SECONDS} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            raise Failed(log.read_text(errors="replace").strip() or f"exit {process.returncode}")
        return pickle.loads(exchange.read_bytes())


def serve() -> None:
    exchange = Path(sys.argv[1])
    function, arguments = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(function(*arguments)))
