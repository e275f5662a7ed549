"""From splits to the tests that lead to their children, as columns of the node table."""

from __future__ import annotations

import numpy as np
import polars as pl
import pyarrow as pa

from plentropy._core.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    bounds_of,
    distinct,
    ranges,
    stable_order,
)
from plentropy._core.columns import dtype_to_text
from plentropy._core.exchange import to_arrow
from plentropy.grow.dataset.bins import floats_of
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.splits import Splits
from plentropy.grow.thresholds import EXACT_HALVES, threshold, threshold_columns, values_of
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, MISSING

_OPERATORS = pl.Series([AT_MOST, ABOVE, MISSING, KNOWN, EQUALS, AMONG, None])
_MISSING, _EQUALS, _NONE = 2, 4, 6
_WIDE = (pl.Decimal, pl.Int128, pl.UInt64, pl.UInt128)


def tests(
    problem: Problem, splits: Splits, branch: Ints, share: Floats, parent: Ints | None = None
) -> dict[str, pl.Series | Array]:
    """For each child: the split that made it, its branch, and its share of the missing values.

    A root has a blank split. With each one's `parent`, a test on ordered categories lists only
    those that can reach it.
    """
    plan, feature = problem.plan, splits.feature.copy()
    is_root, is_imposed = feature < 0, feature == len(plan.columns)
    right = branch - (is_imposed | problem.algorithm.multiway) == 1
    is_cut = ~is_root & problem.ordered[feature] if len(problem.ordered) else ~is_root
    parts_missing = is_cut & (splits.bin == 0)
    is_cut &= ~parts_missing
    has_labels = np.zeros(len(plan.columns) + 1, bool)
    has_labels[:-1] = [plan.has_labels(at) for at in range(len(plan.columns))]
    graded = is_cut & has_labels[feature]
    is_cut &= ~graded

    child, code = _listed_codes(
        problem,
        splits,
        branch,
        right,
        parent,
        graded,
        ~(is_root | is_imposed | is_cut | parts_missing | graded),
    )
    if plan.imposed and is_imposed.any():
        feature[is_imposed] = plan.imposed.position
        if plan.imposed.categories is None:
            is_cut |= is_imposed
        else:
            child, code = (
                np.append(*pair)
                for pair in zip(
                    (child, code), _imposed_codes(problem, is_imposed, right), strict=True
                )
            )
    listed = np.bincount(child, minlength=len(feature))
    operator = np.where(
        is_cut | parts_missing,
        right + 2 * parts_missing,
        np.where(listed, _EQUALS + (listed > 1), _MISSING),
    )
    operator[is_root] = _NONE

    used = distinct(feature[~is_root]).tolist()
    texts = {at: dtype_to_text(plan.tested_dtype(at)) for at in used}
    # Polars gathers by unsigned positions without planning a query.
    place = np.where(is_root, len(used), np.searchsorted(used, feature)).astype(np.uint32)
    columns: dict[str, pl.Series | Array] = {
        "feature": pl.Series([*(plan.columns[at] for at in used), None], dtype=pl.String)[place],
        "feature_dtype": pl.Series([*texts.values(), None], dtype=pl.String)[place],
        "operator": _OPERATORS[operator.astype(np.uint32)],
        "missing_share": pl.Series(
            np.where(is_root, np.nan, np.where(operator == _MISSING, 1.0, share)), nan_to_null=True
        ),
    }
    if len(child):
        columns["categories"] = _category_lists(problem, feature, child, code, listed)
    if is_cut.any():
        columns |= _thresholds(
            problem, splits, feature, is_cut, is_imposed, columns["feature_dtype"]
        )
    return columns


def _listed_codes(
    problem: Problem,
    splits: Splits,
    branch: Ints,
    right: Flags,
    parent: Ints | None,
    graded: Flags,
    nominal: Flags,
) -> tuple[Ints, Ints]:
    """The codes that each child's test lists, as pairs."""
    is_subset = nominal & np.array([each is not None for each in splits.members.tolist()], bool)
    single = np.flatnonzero(nominal & ~is_subset & (branch > 0))
    subsets = np.flatnonzero(is_subset)
    cuts = np.flatnonzero(graded)
    members = np.concatenate([np.zeros(0, np.intp), *splits.members[subsets]])
    owner = subsets.repeat([len(each) for each in splits.members[subsets]])
    own = ((members & 1) == right.take(owner)) & (members > 1)
    # Ordered categories that the node lacks go to the nearer side.
    middle, spans = (splits.lower + splits.upper) // 2, np.zeros((2, len(branch)), np.intp)
    for at in cuts.tolist():
        feature, above = splits.feature[at], -1 if parent is None else parent[at]
        while (
            parent is not None
            and above >= 0
            and not (graded[above] and splits.feature[above] == feature)
        ):
            above = parent[above]
        first, last = (1, len(problem.dictionaries[feature])) if above < 0 else spans[:, above]
        spans[:, at] = (middle[at] + 1, last) if right[at] else (first, middle[at])
    lengths = spans[1, cuts] - spans[0, cuts] + 1
    child = np.concatenate([single, owner.compress(own), cuts.repeat(lengths)])
    code = np.concatenate(
        [branch[single], members.compress(own) >> 1, ranges(spans[0, cuts], lengths)]
    )
    return child, code


def _imposed_codes(problem: Problem, is_imposed: Flags, right: Flags) -> tuple[Ints, Ints]:
    imposed = problem.plan.imposed
    assert imposed is not None and imposed.categories is not None
    texts = problem.dictionaries[imposed.position].cast(pa.large_string()).to_pylist()
    children = np.flatnonzero(is_imposed)
    child, code = np.nonzero(np.isin(texts, imposed.categories) != right[children, None])
    return children[child], code + 1


def _category_lists(
    problem: Problem, feature: Ints, child: Ints, code: Ints, listed: Ints
) -> pl.Series:
    used = distinct(feature[listed > 0])
    labels = [problem.dictionaries[at].cast(pa.large_string()) for at in used.tolist()]
    place = bounds_of([len(each) for each in labels])[used.searchsorted(feature)[child]] + code - 1
    texts = pa.concat_arrays(labels).take(to_arrow(place[stable_order(child)]))
    offsets, is_null = to_arrow(bounds_of(listed)), to_arrow(listed == 0)
    return pl.Series(pa.LargeListArray.from_arrays(offsets, texts, mask=is_null))


def _thresholds(
    problem: Problem,
    splits: Splits,
    feature: Ints,
    is_cut: Flags,
    is_imposed: Flags,
    texts: pl.Series | Array,
) -> dict[str, pl.Series]:
    plan, used = problem.plan, distinct(feature[is_cut]).tolist()
    dtypes = {at: plan.tested_dtype(at) for at in used}
    shortest, doubles = problem.algorithm.rounds_thresholds, np.full(len(feature), np.nan)
    for dtype in set(dtypes.values()):
        is_alike = np.zeros(len(problem.missing), bool)
        is_alike[[at for at in used if dtypes[at] == dtype]] = True
        own = (is_cut & is_alike[feature]).nonzero()[0]
        sides = np.array([splits.lower[own], splits.upper[own]])
        if dtype.is_float():
            lower, upper = floats_of(sides)
        elif dtype in _WIDE or np.abs(sides.astype(float)).max() >= EXACT_HALVES:
            break
        else:
            lower, upper = sides
        doubles[own] = threshold(lower, upper, dtype, shortest)
    else:
        if not is_imposed.any():
            return {"threshold": pl.Series(doubles, nan_to_null=True)}
    # The rest need more than 64 bits, or a numeral beside the double.
    values = {"feature_dtype": pl.Series(texts).scatter(np.flatnonzero(~is_cut), None)}
    for side, keys in ("lower", splits.lower), ("upper", splits.upper):
        real, whole = floats_of(keys), pl.Series(keys).cast(pl.Int128)
        for at, dtype in dtypes.items():
            if at in problem.dictionaries or dtype == pl.UInt64:
                own = np.flatnonzero((feature == at) & is_cut & ~is_imposed)
                whole.scatter(own, values_of(problem, at, keys[own]))
        if plan.imposed and (cut := plan.imposed.cut) is not None:
            if isinstance(cut, float):
                real[is_imposed] = cut
            else:
                whole.scatter(
                    np.flatnonzero(is_imposed),
                    pl.Series([cut], dtype=pl.Int128).new_from_index(0, int(is_imposed.sum())),
                )
        values |= {f"{side} real": pl.Series(real), f"{side} whole": whole}
    by_text = {dtype_to_text(dtype): dtype for dtype in dtypes.values()}
    return pl.DataFrame(values).select_seq(threshold_columns(by_text, shortest=shortest)).to_dict()
