"""How a command ends when it cannot finish: one message, and an exit code that says why."""

from __future__ import annotations

import io
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import polars as pl

from plentropy.errors import BrokenFeedError, PlentropyError

BAD_INPUT, BROKEN_FEED = 1, 3
SIGNALLED = 128
"""Shells report a signal as this plus its number."""
RECEIVED = "plentropy.signals"
STDERR = 2


class ReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with _signals_as_interrupts() as received:
            ctx.meta[RECEIVED] = received
            try:
                return super().invoke(ctx)
            except (KeyboardInterrupt, Exception) as error:
                # DuckDB reports an interrupt as an error of its own.
                if received or isinstance(error, KeyboardInterrupt):
                    click.echo("Stopped.", err=True)
                    ctx.exit(SIGNALLED + (received[0] if received else signal.SIGINT))
                if not _is_about_input(error):
                    raise
                _report(error, self.commands[ctx.invoked_subcommand or ""])
                ctx.exit(BROKEN_FEED if isinstance(error, BrokenFeedError) else BAD_INPUT)


def _is_about_input(error: Exception) -> bool:
    """Anything else is a bug and keeps its traceback. Click itself handles a closed pipe."""
    kinds = (PlentropyError, OSError, ImportError, MemoryError, pl.exceptions.PolarsError)
    duckdb = sys.modules.get("duckdb")
    if duckdb and isinstance(error, duckdb.Error):
        return True
    return isinstance(error, kinds) and not isinstance(error, BrokenPipeError)


def _report(error: Exception, command: click.Command) -> None:
    from plentropy.show.words import printable

    message = str(error).strip() or type(error).__name__
    # The library's messages spell options as Python does.
    mentioned = re.findall(r"\b(\w+)=", message)
    flags = [each.opts[-1] for each in command.params if each.name in mentioned]
    if flags := [flag for flag in flags if flag.startswith("--") and flag not in message]:
        message += f" On the command line: {', '.join(flags)}."
    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)


@contextmanager
def native_messages_held() -> Iterator[None]:
    """Hold back what compiled code writes to standard error, and drop it after a signal.

    Polars stops by panicking, and its Parquet writer prints that, at any time until we exit.
    """
    usual = sys.stderr
    if not isinstance(usual, io.TextIOWrapper) or id(usual) != id(sys.__stderr__):
        yield
        return
    usual.flush()
    with tempfile.TemporaryFile() as held:
        sys.stderr = os.fdopen(os.dup(STDERR), "w", 1, usual.encoding, usual.errors)
        os.dup2(held.fileno(), STDERR)
        try:
            yield
        finally:
            is_stopped = isinstance(sys.exception(), KeyboardInterrupt)
            if not (is_stopped or click.get_current_context().meta.get(RECEIVED)):
                with sys.stderr as stand_in:
                    os.dup2(stand_in.fileno(), STDERR)
                sys.stderr = usual
                held.seek(0)
                shutil.copyfileobj(held, usual.buffer)
                usual.flush()


@contextmanager
def _signals_as_interrupts() -> Iterator[list[int]]:
    """Make SIGTERM unwind as Ctrl-C does, so that scratch files go. Yields the signals received.

    Python runs a handler only once the current query is over, while Polars and DuckDB stop at
    once for SIGINT. So a thread hears of each signal through a socket and sends SIGINT.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    # A shell starts background jobs with SIGINT ignored.
    can_forward = signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def on_terminate(number: int, frame: object) -> None:
        if not can_forward:
            received.append(number)
            raise KeyboardInterrupt

    def listen() -> None:
        for [number] in iter(lambda: reader.recv(1), b""):
            if number in (signal.SIGINT, signal.SIGTERM):
                received.append(number)
            if can_forward and received == [signal.SIGTERM]:
                signal.raise_signal(signal.SIGINT)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    usual_socket = signal.set_wakeup_fd(writer.fileno())
    usual_handler = signal.signal(signal.SIGTERM, on_terminate)
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
        signal.set_wakeup_fd(usual_socket)
        writer.close()
        listener.join()
        reader.close()
