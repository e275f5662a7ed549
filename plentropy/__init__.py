"""Information measures and exact decision trees for Polars."""

from importlib import import_module
from typing import TYPE_CHECKING

from plentropy import namespaces as namespaces
from plentropy.errors import (
    BrokenFeedError,
    ColumnError,
    DataError,
    LimitError,
    OptionError,
    PlentropyError,
    TreeFormatError,
)

__version__ = "0.2.0"

__all__ = [
    "Bins",
    "BrokenFeedError",
    "Code",
    "ColumnError",
    "Csv",
    "DataError",
    "DuckDB",
    "Excel",
    "LimitError",
    "OptionError",
    "PlentropyError",
    "Tree",
    "TreeFormatError",
    "Where",
    "adjusted_gain",
    "compare",
    "conditional_entropy",
    "conditional_mutual_information",
    "connect",
    "cross_entropy",
    "discretize",
    "drift",
    "entropy",
    "entropy_of_counts",
    "fit",
    "fit_sum",
    "fixed_code",
    "from_sklearn",
    "gain_ratio",
    "gini",
    "gini_gain",
    "huffman",
    "information_gain",
    "inspection_sql",
    "joint_entropy",
    "js_divergence",
    "kl_divergence",
    "load",
    "mutual_information",
    "mutual_information_matrix",
    "normalized_mutual_information",
    "plot_coin",
    "plot_drift",
    "plot_importances",
    "plot_pruning_path",
    "plot_ranking",
    "plot_woe",
    "profile",
    "psi",
    "quantile_bins",
    "rank_features",
    "score",
    "select_features",
    "self_information",
    "split_query",
]

# Each name loads when first used, so that importing plentropy costs little more than Polars.
_EXPORTS = {
    "charts": "plot_coin plot_drift plot_importances plot_pruning_path plot_ranking plot_woe",
    "features.bins.quantiles": "quantile_bins",
    "features.bins.table": "Bins",
    "features.bins.supervised": "discretize",
    "features.drift": "drift",
    "features.rank": "rank_features",
    "features.select": "select_features",
    "comparing": "compare",
    "fitting": "fit fit_sum split_query",
    "inspection": "connect inspection_sql",
    "measures.coding": "Code fixed_code huffman",
    "measures.distributions": ("cross_entropy entropy_of_counts js_divergence kl_divergence psi"),
    "measures.expressions": (
        "adjusted_gain conditional_entropy entropy gain_ratio gini gini_gain information_gain "
        "self_information"
    ),
    "features.matrix": "mutual_information_matrix",
    "measures.mutual": (
        "conditional_mutual_information joint_entropy mutual_information "
        "normalized_mutual_information"
    ),
    "features.profile": "profile",
    "io.sources": "Csv DuckDB Excel Where",
    "scoring": "score",
    "sklearn": "from_sklearn",
    "tree": "Tree load",
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}

if TYPE_CHECKING:
    from plentropy.charts import (
        plot_coin,
        plot_drift,
        plot_importances,
        plot_pruning_path,
        plot_ranking,
        plot_woe,
    )
    from plentropy.comparing import compare
    from plentropy.features.bins.quantiles import quantile_bins
    from plentropy.features.bins.supervised import discretize
    from plentropy.features.bins.table import Bins
    from plentropy.features.drift import drift
    from plentropy.features.matrix import mutual_information_matrix
    from plentropy.features.profile import profile
    from plentropy.features.rank import rank_features
    from plentropy.features.select import select_features
    from plentropy.fitting import fit, fit_sum, split_query
    from plentropy.inspection import connect, inspection_sql
    from plentropy.io.sources import Csv, DuckDB, Excel, Where
    from plentropy.measures.coding import Code, fixed_code, huffman
    from plentropy.measures.distributions import (
        cross_entropy,
        entropy_of_counts,
        js_divergence,
        kl_divergence,
        psi,
    )
    from plentropy.measures.expressions import (
        adjusted_gain,
        conditional_entropy,
        entropy,
        gain_ratio,
        gini,
        gini_gain,
        information_gain,
        self_information,
    )
    from plentropy.measures.mutual import (
        conditional_mutual_information,
        joint_entropy,
        mutual_information,
        normalized_mutual_information,
    )
    from plentropy.scoring import score
    from plentropy.sklearn import from_sklearn
    from plentropy.tree import Tree, load
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'plentropy' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"plentropy.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return [*__all__, "__version__"]
