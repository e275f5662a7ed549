"""A row: plentropy's side, the side beside it, a check of the answers, and targets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.checks import Check
from benchmarks.sides import Result, Side


@dataclass(frozen=True)
class Target:
    text: str
    figure: Callable[[Result, Result], float]
    met: Callable[[float], bool]
    shown: str = ""
    """The figure's format, where it is not the ratio of times that every row shows."""


@dataclass(frozen=True)
class Row:
    name: str
    ours: Side
    beside: Side | None
    check: Check
    targets: Sequence[Target] = ()


def faster(times: float) -> list[Target]:
    return [Target(f"{times:g}×", lambda a, b: b.seconds / a.seconds, lambda x: x >= times)]


def _at_most(text: str, most: float, figure: Callable[..., float], shown: str) -> list[Target]:
    return [Target(text.format(most), figure, lambda x: x <= most, shown)]


def time_within(times: float) -> list[Target]:
    return _at_most("time ≤ {:g}×", times, lambda a, b: a.seconds / b.seconds, "{:.2f}×")


def memory_within(times: float) -> list[Target]:
    return _at_most("memory ≤ {:g}×", times, lambda a, b: a.peak_bytes / b.peak_bytes, "{:.2f}×")


def within_ms(most: float) -> list[Target]:
    return _at_most("≤ {:g} ms", most, lambda a, _: a.seconds * 1e3, "{:.1f} ms")


def within_gb(most: float) -> list[Target]:
    return _at_most("≤ {:g} GB", most, lambda a, _: a.peak_bytes / 1e9, "{:.2f} GB")


def serial_within(share: float) -> list[Target]:
    """By Amdahl's law, two threads take (1 + serial share) / 2 of the time of one."""
    return _at_most(
        "serial ≤ {:.0%}", share, lambda two, one: 2 * two.seconds / one.seconds - 1, "{:.0%}"
    )
