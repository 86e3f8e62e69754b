"""The cuts most likely to fail whole, found by random contraction (Karger 1993)."""

import numpy as np
import scipy.sparse as sp

from graphpert.graph.core import Floats
from graphpert.perturbation.allocation.kernels import boundary_links, contract
from graphpert.perturbation.allocation.problem import Network

LEAST_OUTAGE = 1e-30
"""Outages are kept above this, so that one can be divided out of a cut's product."""

_CONTRACTIONS = 2
_ENTRIES_PER_LINK = 12
_ENTRIES = 20_000


class Cuts:
    """A growing set of cuts. Each fails with the product of its links' outages, however rare that is."""

    def __init__(self, network: Network, random: np.random.Generator) -> None:
        self.network, self._random = network, random
        self._word = random.integers(0, 1 << 62, network.graph.n_nodes)
        self._room = _ENTRIES + _ENTRIES_PER_LINK * network.links
        self.links = sp.csr_array((0, network.links))
        """A row for each cut, with ones for its links."""
        self._label = np.empty(0, np.int64)

    def chances(self, outage: Floats) -> Floats:
        return np.exp(self.links @ np.log(outage))

    def extend(self, outage: Floats, least_chance: float) -> None:
        """Look for further cuts that fail with at least this chance.

        Links are contracted in a random order that favours the reliable, so a weak cut tends to stay whole
        until one of its sides has become a single group.
        """
        network, strength = self.network, 1e-9 - np.log(outage)
        rows, labels = [self.links], self._label
        for _ in range(_CONTRACTIONS):
            noise = self._random.standard_exponential(network.links) ** self._random.uniform(0.2, 1)
            order = np.argsort((noise / strength).astype(np.float32))
            parent, boundary, label, holder = contract(
                network.source, network.target, order, strength, self._word
            )
            label = np.minimum(label, label ^ label[-1])  # the same from either side
            found = np.flatnonzero(boundary[:-1] < -np.log(least_chance))
            found = found[np.unique(label[found], return_index=True)[1]]
            found = found[~np.isin(label[found], labels, assume_unique=True)]
            if len(found):
                wanted = np.zeros(len(parent), bool)
                wanted[found] = True
                pairs = boundary_links(network.source, network.target, parent, holder, wanted)
                rows.append(
                    sp.csr_array((np.ones(len(pairs[0])), pairs), (len(parent), network.links))[found]
                )
                labels = np.concatenate([labels, label[found]])
        if len(rows) > 1:
            self.links, self._label = sp.vstack(rows, "csr"), labels
        if self.links.nnz > self._room:
            likeliest = np.argsort(self.links @ strength)
            kept = likeliest[np.cumsum(np.diff(self.links.indptr)[likeliest]) <= self._room]
            self.links, self._label = self.links[kept], self._label[kept]
