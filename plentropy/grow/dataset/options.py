"""Every option of a fit, declared once: for Python, the command line and the stored tree."""

# ruff: noqa: RUF009  (`option` is `dataclasses.field`)
from __future__ import annotations

import inspect
import math
import os
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import wraps
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeVar

from plentropy._core.amounts import Amounts
from plentropy._core.roles import Names, Ordered
from plentropy.errors import OptionError, require_choice, require_whole, suggestion
from plentropy.io.sources import Data

if TYPE_CHECKING:
    from distributed import Client

CRITERIA_OF = {
    "cart": ("entropy", "gini", "squared_error", "poisson"),
    "id3": ("entropy", "gini", "gain_ratio"),
    "c45": ("gain_ratio",),
}


def option(default: Any, purpose: str, **rules: Any) -> Any:
    """Rules: `choices`; `whole`, the least whole number; `within`, a range; `stored=False`."""
    return field(default=default, metadata={"purpose": purpose, **rules})


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """What to learn from."""

    features: Names = option(None, "The columns to use. Dates and identifiers count only if named.")
    exclude: Names = option(None, "Columns to leave out.", stored=False)
    categorical: Names = option(None, "Numbers or dates that are labels, such as store codes.")
    ordered: Ordered = option(None, "Categories from least to greatest, or Enum columns.")
    weight: str | None = option(None, "A column of relative weights.")
    count: str | None = option(None, "A column of how many identical rows each row stands for.")
    exposure: str | None = option(None, "For Poisson, the time or size over which events arose.")
    task: Literal["classification", "regression"] | None = option(
        None,
        "Needed where the target's type leaves it open.",
        choices=("classification", "regression"),
    )
    criterion: Literal["entropy", "gini", "gain_ratio", "squared_error", "poisson"] | None = option(
        None,
        "What a split must lower; by default the algorithm's own. Poisson is for counts of events.",
        choices=("entropy", "gini", "gain_ratio", "squared_error", "poisson"),
    )
    positive: Any = option(None, "The class to show; by default the later of two.", stored=False)
    monotone: Mapping[str, int] | None = option(
        None, "Columns with which the answer, or the positive class, only rises (1) or falls (-1)."
    )
    min_samples_leaf: int | None = option(None, "The fewest rows in a leaf.", whole=1)

    @property
    def amounts(self) -> Amounts:
        return Amounts(self.weight, self.count)


@dataclass(frozen=True, kw_only=True)
class SplitOptions(ColumnOptions):
    """What decides one split."""

    algorithm: Literal["cart", "id3", "c45"] = option(
        "cart",
        "CART splits in two; ID3 and C4.5 branch on each category.",
        choices=tuple(CRITERIA_OF),
    )
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = option(
        None, "'balanced', or a weight per label. It shapes splits and labels, not probabilities."
    )
    min_gain: float = option(0.0, "The least gain per row of a node.", within=(0, math.inf))
    prune: Literal["auto", "none", "cv", "pre", "post"] = option(
        "auto",
        "The algorithm's own pruning, none, cross-validation, or against validation rows from "
        "the top down (pre) or the bottom up (post).",
        choices=("auto", "none", "cv", "pre", "post"),
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ColumnOptions):
    """What a tree and a sum of trees share."""

    max_depth: int | None = option(None, "The most tests on a path.", whole=0)
    min_importance: float | None = option(
        None,
        "The least share of what is explained that a split must add (0.002); 0 lifts this floor.",
        within=(0, 1),
    )
    costs: Mapping[tuple[Any, Any], float] | None = option(
        None,
        "The cost of each (actual, predicted) error; others cost 1. It sets the labels.",
        stored=False,
    )
    memory_limit: int | str | None = option(
        None, "Rows past this size, such as '2GB', are kept on disk.", stored=False
    )
    scratch: str | os.PathLike[str] | None = option(None, "The folder for those.", stored=False)
    client: Client | None = option(None, "A Dask client, to count on a cluster.", stored=False)


@dataclass(frozen=True, kw_only=True)
class SumOptions(ModelOptions):
    """All the options of a sum of trees."""

    max_splits: int | None = option(
        None, "The most splits, over all the trees. It replaces the floor.", whole=0
    )


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions, SplitOptions):
    """All the options of a tree."""

    max_leaves: int | None = option(None, "The most leaves. It replaces the floor.", whole=1)
    min_samples_split: int | None = option(None, "The fewest rows worth a split.", whole=2)
    first_split: Mapping[str, Any] | None = option(
        None, "Impose the root's split: {'age': 30}, {'region': ['N', 'S']}, or {'age': None}."
    )
    over: Names = option(None, "Columns whose groups each get a subtree of their own.")
    confidence: float = option(0.25, "For C4.5's pruning; smaller prunes more.", within=(0, 1))
    folds: int = option(10, "The folds of cross-validation.", whole=2)
    one_se: bool = option(False, "Keep the smallest tree within a standard error of the best.")
    validation: Data | None = option(None, "The rows for pruning 'pre' and 'post'.", stored=False)
    risk: Literal["log_loss", "errors"] | None = option(
        None,
        "What 'cv', 'pre' and 'post' lower: log loss for CART, errors for ID3 and C4.5.",
        choices=("log_loss", "errors"),
    )
    fuse: bool = option(True, "False runs split_query for each node: the same tree.", stored=False)

    def __post_init__(self) -> None:
        check_options(self)
        if self.criterion is not None:
            choices = CRITERIA_OF[self.algorithm]
            require_choice(f"criterion for {self.algorithm}", self.criterion, choices)
        if self.confidence in (0, 1):
            raise OptionError(f"confidence must lie between 0 and 1, not {self.confidence!r}.")
        needs = {
            "one_se belongs to cross-validation: add prune='cv'": self.one_se
            and self.prune != "cv",
            "risk goes with prune='cv', 'pre' or 'post'": self.risk
            and self.prune in ("auto", "none"),
            "exposure goes with criterion='poisson'": self.exposure and self.criterion != "poisson",
            "monotone needs algorithm='cart'": self.monotone and self.algorithm != "cart",
            "min_importance belongs to the default tree: CART with prune='auto'": (
                self.min_importance and not self.is_default_tree
            ),
        }
        for complaint, applies in needs.items():
            if applies:
                raise OptionError(f"{complaint}.")
        self._check_mappings()

    def _check_mappings(self) -> None:
        if not isinstance(self.monotone or {}, Mapping):
            raise OptionError("monotone must map columns to 1 or -1, as in {'income': 1}.")
        for name, direction in (self.monotone or {}).items():
            require_choice(f"monotone[{name!r}]", direction, (1, -1))
        if self.first_split is not None and not (
            isinstance(self.first_split, Mapping) and len(self.first_split) == 1
        ):
            raise OptionError("A forced split maps one column to its cut, as in {'age': 30}.")
        if not isinstance(self.class_weight, Mapping):
            return require_choice(
                "class_weight, if not a mapping,", self.class_weight, (None, "balanced")
            )
        for label, weight in self.class_weight.items():
            if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
                raise OptionError(
                    f"class_weight[{label!r}] must be a positive number, not {weight!r}. "
                    "To drop a class, filter its rows out."
                )
        return None

    @property
    def is_default_tree(self) -> bool:
        return self.algorithm == "cart" and self.prune == "auto"

    def stored(self) -> dict[str, Any]:
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if each.metadata.get("stored", True)
        }


def check_options(options: ColumnOptions) -> None:
    for declared in fields(options):
        if (value := getattr(options, declared.name)) is not declared.default:
            _check(declared.name, value, declared.metadata)


def _check(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if "choices" in rules:
        require_choice(name, value, rules["choices"])
    if "whole" in rules:
        require_whole(name, value, rules["whole"])
    if "within" in rules:
        least, most = rules["within"]
        if not (isinstance(value, Real) and least <= value <= most):
            span = f"{least} or more" if most == math.inf else f"between {least} and {most}"
            raise OptionError(f"{name} must be a number, {span}, not {value!r}.")


Keywords = ParamSpec("Keywords")
Declared = TypeVar("Declared")
Result = TypeVar("Result", covariant=True)


class Learner(Protocol[Keywords, Result]):
    def __call__(
        self, data: Data, target: str, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Result: ...


def _documented(declared: Field[Any]) -> str:
    choices = ", ".join(map(repr, declared.metadata.get("choices", ())))
    purpose = textwrap.indent(textwrap.fill(declared.metadata["purpose"], 92), "    ")
    return f"{declared.name}{f' : {{{choices}}}' if choices else ''}\n{purpose}\n"


def takes(
    declaration: Callable[Keywords, Declared],
) -> Callable[[Callable[[Data, str, Declared], Result]], Learner[Keywords, Result]]:
    """Give `work(data, target, options)` the declared options as keywords, help included."""
    keywords = inspect.signature(declaration).parameters

    def decorate(work: Callable[[Data, str, Declared], Result]) -> Learner[Keywords, Result]:
        @wraps(work)
        def call(
            data: Data, target: str, *args: Keywords.args, **kwargs: Keywords.kwargs
        ) -> Result:
            for name in kwargs.keys() - keywords.keys():
                raise TypeError(
                    f"{work.__name__}() has no option {name!r}{suggestion(name, keywords)}"
                )
            return work(data, target, declaration(*args, **kwargs))

        own = inspect.signature(work)
        parameters = [*list(own.parameters.values())[:2], *keywords.values()]
        call.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = "".join(map(_documented, fields(declaration)))  # type: ignore[arg-type]
        call.__doc__ = inspect.cleandoc(work.__doc__ or "").replace("{options}\n", entries)
        return call

    return decorate
