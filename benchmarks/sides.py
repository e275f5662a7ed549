"""One contender's work, and how it is measured in a process of its own."""

from __future__ import annotations

import importlib
import os
import pickle
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import plentropy as pe
from benchmarks import data

ENOUGH_SECONDS = 0.3
SLOW_SECONDS = 5
MOST_RUNS = 20
GIVE_UP_SECONDS = 300

WEKA_JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
FIRST_RELEASE = "5bca346"
MODULES = {
    "LightGBM": ["lightgbm"],
    "scikit-learn": ["sklearn", "sklearn.tree", "sklearn.metrics", "sklearn.inspection"],
    "SciPy": ["scipy", "scipy.spatial.distance"],
    "DuckDB": ["duckdb"],
    "optbinning": ["optbinning"],
    "FIGS": ["imodels"],
}
"""By the peer's name. They are imported before the clock starts."""


class Failed(Exception):
    """A process ended with an error or ran out of time."""


@dataclass(frozen=True, eq=False)
class Side:
    """`work(*inputs)` is timed."""

    name: str
    work: Callable[..., Any]
    inputs: tuple[Any, ...] = ()
    answer: Callable[[Any], Any] = lambda result: result
    """Turns the result into what the row's check reads."""
    threads: int | None = None
    program: bool = False
    """The work starts another program, whose memory is the one that counts."""
    seconds: Callable[[Any], float] | None = None
    """The time that such a program reports, where it has to parse a text file first."""
    old: bool = False
    """The work runs under the first release."""

    @property
    def key(self) -> object:
        """Sides that differ only in name are measured once in a run."""
        return self.work, self.inputs, self.threads, self.old


def ours(work: Callable[..., Any], *inputs: Any, **more: Any) -> Side:
    return Side("plentropy", work, inputs, **more)


def peer(name: str, work: Callable[..., Any], *inputs: Any, **more: Any) -> Side:
    return Side(name, work, inputs, **more)


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int
    answer: Any = None


def run_program(*arguments: object, **more: Any) -> str:
    words = [str(argument) for argument in arguments]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **more).stdout


def _unpack_first_release(path: Path) -> None:
    archive = path.with_suffix(".tar")
    run_program("git", "-C", data.ROOT, "archive", "-o", archive, FIRST_RELEASE, "plentropy")
    shutil.unpack_archive(archive, path)


OLD_SOURCE = data.File("first-release", _unpack_first_release)


def installed(side: Side) -> bool:
    name = side.name
    try:
        if name == "J48":
            return bool(shutil.which("java")) and WEKA_JAR.exists()
        if name == "C5.0":
            return run_program(RSCRIPT, "-e", "cat(system.file(package = 'C50'))") != ""
        if side.old:
            return OLD_SOURCE.path.exists()
    except (OSError, subprocess.CalledProcessError):
        return False
    return name not in MODULES or find_spec(MODULES[name][0]) is not None


def peak_bytes(of_programs: bool = False) -> int:
    if sys.platform == "linux" and not of_programs:
        # There, ru_maxrss starts from the peak of the parent process.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if of_programs else resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(side: Side) -> Result:
    for module in MODULES.get(side.name, ()):
        importlib.import_module(module)
    if side.name not in MODULES and not side.program:
        for name in ("fit", "score"):
            getattr(pe, name)  # plentropy imports these on first use
    inputs = [data.value(each) for each in side.inputs]
    times: list[float] = []
    peak = 0
    while not _enough(times, side):
        result = None  # or freeing the last one would be timed
        start = time.perf_counter()
        result = side.work(*inputs)
        elapsed = time.perf_counter() - start
        times.append(side.seconds(result) if side.seconds else elapsed)
        peak = peak or peak_bytes(side.program)
    return Result(min(times), peak, side.answer(result))


def _enough(times: list[float], side: Side) -> bool:
    if len(times) < 2:
        # A cold run on one thread beside a warm one on two would hide serial time.
        slow = sum(times) > SLOW_SECONDS and not side.threads
        return bool(times) and (slow or data.scale() < 1)
    return len(times) == MOST_RUNS or sum(times[1:]) > ENOUGH_SECONDS


def in_own_process(side: Side, row: str, place: str) -> Result:
    """Measure the side that the row of this name has in `place`, "ours" or "beside"."""
    for file in (file for each in side.inputs for file in data.files(each)):
        _warm(file.path)
    paths = [OLD_SOURCE.path, data.ROOT] if side.old else [data.ROOT]
    settings = {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    if side.threads:
        pools = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        settings |= dict.fromkeys(pools, str(side.threads))
    data.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data.folder()) as folder:
        saved, log = Path(folder, "result"), Path(folder, "log")
        serve = "from benchmarks.sides import serve; serve()"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", serve, row, place, saved],
                stdout=output,
                stderr=output,
                env=os.environ | settings | {"TMPDIR": folder},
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
        return pickle.loads(saved.read_bytes())


def _warm(path: Path) -> None:
    """Into the system's file cache, or whoever goes first would pay for the disk."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def serve() -> None:
    from benchmarks.cases import ROWS

    row, place, saved = sys.argv[1:]
    Path(saved).write_bytes(pickle.dumps(measure(getattr(ROWS[row], place))))
