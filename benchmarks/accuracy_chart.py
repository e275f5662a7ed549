"""The chart of held-out loss against the number of splits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73")


def draw(
    path: Path, sizes: Sequence[int], curves: Mapping[str, Sequence[float]], unit: str
) -> None:
    """Each curve has a loss for each size, as a multiple of the loss of `unit`."""
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, losses), colour, marker in zip(curves.items(), COLOURS, "osD^v", strict=False):
        axes.plot(sizes, losses, marker=marker, color=colour, label=name, linewidth=2)
    axes.axhline(1, color="#555555", linestyle="--", linewidth=1)
    axes.annotate(unit, (sizes[0], 1), (0, 4), textcoords="offset points", color="#555555")
    axes.set_xscale("log")
    axes.set_xticks(sizes, [str(size) for size in sizes])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:.1f}×")
    axes.set(xlabel="Most splits in the whole model", ylabel="Held-out loss (lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6")
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plentropy"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
