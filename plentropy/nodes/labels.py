"""From probabilities to a label: by cut-off, by least expected cost, or else the most probable."""

from __future__ import annotations

import numpy as np

from plentropy._core.arrays import Floats, Ints
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import Header


def first_largest(votes: Floats, tolerance: float = TIE) -> Ints:
    """Per row, the position of the largest vote. Near ties go to the earlier one."""
    floor = votes.max(axis=1) - tolerance * np.abs(votes).sum(axis=1)
    positions: Ints = (votes >= floor[:, None]).argmax(axis=1)
    return positions


def labels_of(probabilities: Floats, header: Header) -> Ints:
    """The position of each row's label. `probabilities` has a column per class."""
    if header.costs is not None:
        return first_largest(-(probabilities @ np.array(header.costs)))
    votes = probabilities * header.class_weights if header.class_weights else probabilities
    if header.cutoff is None or header.positive is None:
        return first_largest(votes, header.label_tolerance)
    others = np.delete(np.arange(votes.shape[1]), header.positive)
    reached = probabilities[:, header.positive] >= header.cutoff * (1 - TIE)
    return np.where(reached, header.positive, others[first_largest(votes[:, others])])
