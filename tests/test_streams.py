import numpy as np
import pytest

import graphpert as gp
from graphpert.streams import derive_key


def test_a_numpy_seed_is_the_same_seed():
    assert derive_key(np.int64(3), "a") == derive_key(3, "a") != derive_key(3, "b")


@pytest.mark.parametrize("seed", [None, 1.5, -1, np.random.default_rng(1)])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(gp.InputError, match="seed must be a whole number"):
        gp.simulate_failures([(0, 1), (1, 2)], 0.1, replicates=2, seed=seed)
