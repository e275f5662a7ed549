"""Passing batches to and from Polars, so that Ctrl-C never leaves part of a table for the whole."""

from __future__ import annotations

import atexit
import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import TypeAlias

import polars as pl

Batches: TypeAlias = Generator[pl.DataFrame, None, None]

NEXT = "next"
LONGEST_END, GRACE = 5.0, 0.2
"""In seconds."""

_open: set[_Line] = set()


class _Line:
    """A thread that makes batches, and hands over one each time that it is asked."""

    def __init__(self, work: Callable[[_Line], None]) -> None:
        self.asks: SimpleQueue[object] = SimpleQueue()
        self.answers: SimpleQueue[pl.DataFrame | BaseException] = SimpleQueue()
        self.watch: object = None
        """A weak reference calls back only while it lives itself."""
        self._is_given_up = False
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        _open.add(self)
        self._thread.start()

    def _run(self, work: Callable[[_Line], None]) -> None:
        try:
            work(self)
            self.answers.put(
                RuntimeError("Reading was ended.") if self._is_given_up else StopIteration()
            )
        except BaseException as error:
            self.answers.put(error)
        finally:
            _open.discard(self)

    def is_wanted(self) -> bool:
        """Wait to be asked for a batch, or to be given up."""
        self._is_given_up = self._is_given_up or self.asks.get() is not NEXT
        return not self._is_given_up

    def next_batch(self) -> pl.DataFrame:
        self.asks.put(NEXT)
        answer = self.answers.get()
        if isinstance(answer, pl.DataFrame):
            return answer
        self.answers.put(answer)  # For whoever asks again.
        raise answer

    def end(self) -> None:
        self.asks.put(None)
        if self in _open and self._thread is not threading.current_thread():
            self._thread.join(LONGEST_END)


def all_batches(frame: pl.LazyFrame, rows: int | None = None) -> Batches:
    """Like `collect_batches`, which at Ctrl-C ends as if it had given every row. This raises.

    Closing it also stops the query, and waits for that.
    """

    def work(line: _Line) -> None:
        def hand_over(batch: pl.DataFrame) -> bool:
            if is_wanted := line.is_wanted():
                line.answers.put(batch)
            return not is_wanted

        frame.sink_batches(hand_over, chunk_size=rows, lazy=False)

    line = _Line(work)
    try:
        with suppress(StopIteration):
            while True:
                if (batch := line.next_batch()).height:
                    yield batch
    finally:
        line.end()


class Relay:
    """A generator's batches, for Polars to read.

    Polars drops a source at any moment and on any thread. Were that to run Python code, such as a
    generator's `finally`, a Ctrl-C could land there and be ignored. So the generator lives on a
    thread of its own, which hears of the drop through a callback that is no Python code.
    """

    def __init__(self, batches: Batches) -> None:
        def work(line: _Line) -> None:
            with closing(batches):
                while line.is_wanted() and (batch := next(batches, None)) is not None:
                    line.answers.put(batch)

        self._line = _Line(work)
        self._line.watch = weakref.ref(self, self._line.asks.put)

    def __iter__(self) -> Relay:
        return self

    def __next__(self) -> pl.DataFrame:
        return self._line.next_batch()


@atexit.register
def _end_all() -> None:
    """Polars reads on after a query is given up. If Python exits meanwhile, the process aborts."""
    if lines := list(_open):
        for line in lines:
            line.asks.put(None)
        for line in lines:
            line.end()
        time.sleep(GRACE)
