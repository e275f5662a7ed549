"""Imports flow one way, and the manual names each unstable part of Polars that is in use."""

import ast
import inspect
import re
from pathlib import Path

import polars as pl
import polars.io.plugins
import polars.selectors

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "plentropy"
SOURCES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}
# A part imports only from the lines above its own.
LAYERS = """
    errors
    _core
    io
    measures
    nodes
    sql grow
    predict sums
    features revise
    show
    tree
    charts comparing fitting inspection scoring
    cli sklearn namespaces
    __init__ __main__
"""
LAYER_OF = {part: at for at, line in enumerate(LAYERS.splitlines()) for part in line.split()}
WARNING = re.compile(r"considered\s+\W*(unstable|experimental)")
NAMESPACES = ("arr", "bin", "cat", "dt", "list", "meta", "name", "str", "struct")
STABLE_AS_USED = {
    "is_empty",  # of frames and Series, not of expressions
    "update",  # not of frames
    "collect(engine=)",  # only the GPU engine is unstable
}


def imported_parts(path, source):
    """Wherever they are imported: at the top, in a function, or only for a type checker."""
    for node in ast.walk(source):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("plentropy."))


def test_imports_flow_one_way():
    imports = {
        (path, Path(path.parts[0]).stem, other)
        for path, source in SOURCES.items()
        for other in imported_parts(path, source)
    }
    assert len(imports) > 100
    upstream = [
        f"{path} imports {other}"
        for path, own, other in imports
        if other != own and LAYER_OF.get(other, LAYER_OF["__init__"]) >= LAYER_OF[own]
    ]
    assert upstream == []


def warned_of(name, member):
    """`name` if Polars' docstring calls it unstable, and `name(parameter=)` for each such one."""
    opening, *sections = re.split(r"\n(?=\w[\w ]*\n-{3,})", inspect.getdoc(member) or "")
    parameters = next((each for each in sections if each.startswith("Parameters")), "")
    if WARNING.search(opening):
        yield name
    for entry in filter(WARNING.search, re.split(r"\n(?=\w)", parameters)):
        yield f"{name}({re.match(r'[a-z_]+', entry)[0]}=)"


def unstable_in_polars():
    """Named as in `pl.row_index`, `bin.find`, or just `sink_batches` for a plain method."""
    prefixes = {pl: "pl.", pl.io.plugins: "pl.", pl.selectors: "cs."}
    prefixes |= {type(getattr(pl.first(), name)): f"{name}." for name in NAMESPACES}
    prefixes |= dict.fromkeys([pl.DataFrame, pl.LazyFrame, pl.Series, pl.Expr, pl.Schema], "")
    for owner, prefix in prefixes.items():
        for name in (each for each in dir(owner) if not each.startswith("_")):
            yield from warned_of(prefix + name, inspect.getattr_static(owner, name))


def used_in_package():
    """Named in the same way. A plain method is known by its name, whatever it is called on."""
    for node in (node for source in SOURCES.values() for node in ast.walk(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("polars"):
            yield from (f"pl.{alias.name}" for alias in node.names)
        called = node.func if isinstance(node, ast.Call) else node
        if isinstance(called, ast.Attribute):
            owner = getattr(called.value, "id", None) or getattr(called.value, "attr", None)
            has_prefix = owner in ("pl", "cs", *NAMESPACES)
            name = f"{owner}.{called.attr}" if has_prefix else called.attr
            if has_prefix or called is not node:
                yield name
            yield from (f"{name}({keyword.arg}=)" for keyword in getattr(node, "keywords", ()))


def test_the_limits_page_lists_the_unstable_parts_of_polars_in_use():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Unstable parts of Polars")[2], re.M)
    in_use = set(unstable_in_polars()) & set(used_in_package())
    assert set(re.findall("`(.*?)`", " ".join(rows))) == in_use - STABLE_AS_USED
