"""The library's warnings, as notes on standard error."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def warnings_as_notes(command: click.Command) -> Iterator[None]:
    flags = {each.name: each.opts[-1] for each in command.params if isinstance(each, click.Option)}
    if "features" in flags:
        flags.setdefault("columns", flags["features"])

    def show(message: Warning | str, *_: object, **__: object) -> None:
        from plentropy.show.words import printable

        text = re.sub(r"\b(\w+)=(?!\w)", lambda found: flags.get(found[1], found[0]), str(message))
        click.echo(f"Note: {printable(text)}", err=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", category=UserWarning, module="plentropy")
        warnings.showwarning = show
        yield
