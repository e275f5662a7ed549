"""Information measures and exact decision trees for Polars."""

from importlib import import_module
from typing import Any

from plentropy.errors import PlentropyError
from plentropy.tree import Tree, load

_HOMES = {
    "fit": "fitting",
    "split_query": "fitting",
    "score": "scoring",
    "connect": "inspection",
    "inspection_sql": "inspection",
    "from_sklearn": "sklearn",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"plentropy.{_HOMES[name]}"), name)
    raise AttributeError(name)
