"""Four floats in one vector register, for kernels that work on four right-hand sides at once.

Sparse kernels wait for memory, so four columns cost about as much as one. A quad is a row of an n × 4 array.
"""

from graphpert.perturbation.lanes import accessors

LANES = 4

load, store, spread = accessors(LANES)
