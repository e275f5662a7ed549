"""The methods of `Tree` that write SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plentropy._core.roles import Names
from plentropy.nodes.schema import NodeTable


class SqlMethods:
    _table: NodeTable

    def to_sql(
        self,
        table: str | Sequence[str] | None = None,
        *,
        from_clause: str | None = None,
        nodes: str | Sequence[str] | None = None,
        probabilities: bool = False,
        node_id: bool = False,
        contributions: bool = False,
        reasons: int = 0,
        positive: Any = None,
        dialect: str = "duckdb",
        not_null: Names | bool = False,
        doubles: Names | bool = False,
        exact_names: bool = False,
    ) -> str:
        """`SELECT *, ... AS prediction FROM table`: by CASE, or by joining the table `nodes`.

        The query gives the answers of `predict`, or stops with an error.

        Parameters
        ----------
        table
            The name of the table to score, or a list of the name's parts.
        from_clause
            In place of `table`: the SQL that follows FROM, as written.
        nodes
            A DuckDB table from which the query reads the tree when it runs.
        probabilities, node_id, contributions
            Whether to add these outputs.
        reasons
            How many reasons to add for each row, at most.
        positive
            The class that contributions and reasons explain. By default the stored positive
            class, or the later of two.
        dialect
            The database, such as "postgres", "snowflake" or "sqlite".
        not_null
            Columns that are never missing, or True for all. Their tests get shorter, and a
            missing value stops the query.
        doubles
            Columns that the table holds as doubles, though training had integers, decimals or
            Float32; or True for all. Without this, a NaN in such a column may stop the query.
        exact_names
            For PostgreSQL and Snowflake: the table was created with quoted names.

        Examples
        --------
        >>> import duckdb
        >>> duckdb.sql(stump.to_sql("melons")).pl()["prediction"][0]
        'yes'
        """
        from plentropy.sql.query import to_sql

        return to_sql(
            self._table,
            table,
            from_clause=from_clause,
            nodes=nodes,
            probabilities=probabilities,
            node_id=node_id,
            contributions=contributions,
            reasons=reasons,
            positive=positive,
            dialect=dialect,
            not_null=not_null,
            doubles=doubles,
            exact_names=exact_names,
        )

    def scorecard_sql(
        self,
        table: str | Sequence[str] | None = None,
        *,
        from_clause: str | None = None,
        points: float = 600,
        odds: float = 50,
        double: float = 20,
        positive: Any = None,
        dialect: str = "duckdb",
        not_null: Names | bool = False,
        doubles: Names | bool = False,
        exact_names: bool = False,
    ) -> str:
        """`SELECT *, ... AS points FROM table`: each row's total of the points of `scorecard`.

        The parameters are those of `scorecard` and `to_sql`.

        Examples
        --------
        >>> import duckdb
        >>> loans = pl.select(late=pl.int_range(400) % 2, bad=pl.int_range(400) % 4 == 1)
        >>> query = pe.fit_sum(loans, "bad", max_depth=1).scorecard_sql("loans")
        >>> on_time, late = duckdb.sql(query).pl()["points"][:2]
        >>> on_time > late
        True
        """
        from plentropy.nodes.scorecard import scorecard
        from plentropy.sql.query import scorecard_sql

        return scorecard_sql(
            scorecard(self._table, points, odds, double, positive),
            table,
            from_clause=from_clause,
            dialect=dialect,
            not_null=not_null,
            doubles=doubles,
            exact_names=exact_names,
        )
