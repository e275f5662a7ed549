"""Running the models on held-out quarters, and remembering the peers' results between runs."""

from __future__ import annotations

import json
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import accuracy_models as models
from benchmarks.accuracy_models import Result
from benchmarks.accuracy_tables import Split


@dataclass
class Trials:
    first_release: Path | None = None
    """A checkout of release 0.1.0."""
    cache: Path | None = None

    def result(self, table: str, parts: Sequence[Split], model: str, **options: Any) -> Result:
        """The mean over `parts` of "fit", "fit_sum", "first" or a peer of `accuracy_models`."""
        if model in ("fit", "fit_sum"):
            return _mean([models.ours(*split, model, **options) for split in parts])
        if model == "first" and self.first_release is None:
            return Result(math.nan, math.nan)
        known = json.loads(self.cache.read_text()) if self.cache and self.cache.exists() else {}
        if (key := f"{table} {len(parts)} {model} {options}") not in known:
            known[key] = _mean(self._peer(parts, model, options))
            if self.cache:
                self.cache.write_text(json.dumps(known))
        return Result(*known[key])

    def _peer(self, parts: Sequence[Split], model: str, options: dict[str, Any]) -> list[Any]:
        if model != "first":
            return [getattr(models, model)(*split, **options) for split in parts]
        done = subprocess.run(
            [sys.executable, "-P", models.__file__],
            input=pickle.dumps((parts, options)),
            env=os.environ | {"PYTHONPATH": str(self.first_release.resolve())},
            stdout=subprocess.PIPE,
            check=True,
        )
        return pickle.loads(done.stdout)


def _mean(results: Sequence[Sequence[float]]) -> Result:
    return Result(*map(fmean, zip(*results, strict=True)))
