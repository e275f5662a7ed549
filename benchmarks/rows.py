"""What a row of the table is made of: plentropy's job, its rivals and its targets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.checks import Check
from benchmarks.jobs import Job, Result
from benchmarks.peers import NAMES

BASELINE = "baseline"


@dataclass(frozen=True)
class Rival:
    """A peer's job, or as the row's baseline another job of plentropy's, with a `label`."""

    job: Job
    check: Check | None
    label: str = ""

    @property
    def name(self) -> str:
        return NAMES.get(self.job.setup, BASELINE)


@dataclass(frozen=True)
class Outcome:
    ours: Result
    rivals: dict[str, Result]
    """By name. Where a peer has several routes, the quickest."""
    arrow_bytes: Callable[[], int]

    def speed_up(self, names: Sequence[str]) -> float | None:
        times = [self.rivals[name].seconds for name in names if name in self.rivals]
        return min(times) / self.ours.seconds if times else None


@dataclass(frozen=True)
class Target:
    text: str
    value: Callable[[Outcome], float | None]
    """None where the peer did not run."""
    least: float = float("-inf")
    most: float = float("inf")


@dataclass(frozen=True)
class Row:
    name: str
    job: Job
    rivals: Sequence[Rival] = ()
    targets: Sequence[Target] = ()
    needs: Sequence[str] = ()
    """Peers without which plentropy's own job cannot run."""


def faster(times: float, *peers: str) -> Target:
    return Target(f"{times}× {' and '.join(peers)}", lambda got: got.speed_up(peers), least=times)


def within_ms(most: float) -> Target:
    return Target(f"≤ {most} ms", lambda got: got.ours.seconds * 1e3, most=most)


def within_gb(most: float) -> Target:
    return Target(f"≤ {most} GB", lambda got: got.ours.peak_bytes / 1e9, most=most)


def times_arrow_size(most: float) -> Target:
    text = f"memory ≤ {most}× Arrow size"
    return Target(text, lambda got: got.ours.peak_bytes / got.arrow_bytes(), most=most)


def _against_baseline(text: str, most: float, value: Callable[[Result, Result], float]) -> Target:
    return Target(text, lambda got: value(got.ours, got.rivals[BASELINE]), most=most)


def times_baseline(most: float) -> Target:
    return _against_baseline(f"time ≤ {most}×", most, lambda a, b: a.seconds / b.seconds)


def memory_times_baseline(most: float) -> Target:
    return _against_baseline(f"memory ≤ {most}×", most, lambda a, b: a.peak_bytes / b.peak_bytes)


def ms_over_baseline(most: float) -> Target:
    return _against_baseline(f"≤ {most} ms more", most, lambda a, b: (a.seconds - b.seconds) * 1e3)
