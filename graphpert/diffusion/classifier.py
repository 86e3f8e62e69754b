"""The baseline that sees attributes and some labels, but no edges."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from graphpert.graph.core import Floats

EXAMPLES = 25


def class_probabilities(
    attributes: Floats | sp.csr_array, inside: NDArray[np.bool_], random: np.random.Generator
) -> Floats:
    """Logistic regression on 25 nodes of the class and 25 others, or as many as there are."""
    if inside.all():
        return np.ones(len(inside))
    from sklearn.linear_model import LogisticRegression

    known = np.concatenate(
        [random.permutation(np.flatnonzero(side))[:EXAMPLES] for side in (inside, ~inside)]
    )
    model = LogisticRegression(max_iter=1000).fit(attributes[known], inside[known])
    return model.predict_proba(attributes)[:, 1]
