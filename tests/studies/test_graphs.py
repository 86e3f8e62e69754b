import pickle
import re

import numpy as np
import pytest
from pydantic import ValidationError

from graphpert.engine.params import Params
from graphpert.engine.validation import explain
from graphpert.studies.graphs import GraphSource, graph_of, is_random, size_of


class Job(Params):
    graph: GraphSource


@pytest.mark.parametrize(
    ("graph", "nodes", "edges"),
    [
        ({"model": "erdos-renyi", "n": 5, "p": 1}, 5, 10),
        ({"model": "block", "sizes": [2, 3], "p": [[0, 1], [1, 0]]}, 5, 6),
        ({"model": "geometric", "n": 20, "mean_degree": 4}, 20, 40),
        ({"model": "clustered-geometric", "n": 200, "edges": 1612}, 200, 1612),
        ({"model": "grid", "rows": 3}, 9, 12),
    ],
)
def test_models(graph, nodes, edges):
    job = Job(graph=graph)
    drawn = graph_of(job.graph, 1, 2)
    assert size_of(job.graph) == (drawn.n_nodes, drawn.n_edges, False) == (nodes, edges, False)
    assert is_random(job.graph) == (graph["model"] != "grid")
    assert job.sampling() == {"graph": graph}
    assert pickle.loads(pickle.dumps(job)) == job


def test_a_file(tmp_path):
    (tmp_path / "g.csv").write_text("source,target\na,b\nb,c\n")
    source = Job(graph=str(tmp_path / "g.csv")).graph
    assert size_of(source) == (3, 2, True)
    assert not is_random(source)
    assert graph_of(source, 0, 0) is graph_of(source, 1, 5)


def test_a_draw_depends_on_the_parameters_the_seed_and_the_replicate():
    def draw(seed, replicate, **given):
        return graph_of(
            Job(graph={"model": "block", "sizes": [30], "p": 0.5} | given).graph, seed, replicate
        ).target

    assert np.array_equal(draw(1, 2), draw(1, 2, sizes=[30.0], q=0))
    assert not np.array_equal(draw(1, 2), draw(1, 3))
    assert not np.array_equal(draw(1, 2), draw(2, 2))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"model": "erdos-reny", "n": 5}, "graph.*unknown model 'erdos-reny'; did you mean 'erdos-renyi'"),
        ({"modle": "grid", "rows": 5}, "unknown key 'modle'; did you mean 'model'"),
        ({"model": "geometric", "n": 5, "raduis": 1}, "unknown key 'raduis'; did you mean 'radius'"),
        ({"path": "g.csv", "wieght": "x"}, "unknown key 'wieght'; did you mean 'weight'"),
        ({"model": "erdos-renyi", "n": 5, "p": 1.5}, r"^graph\.p: .*1\.5"),
        ({"model": "erdos-renyi", "n": 5}, r"^graph\.p: this key is required"),
        ({"model": "block", "sizes": [5], "p": 1.5}, "^graph: p must be between 0 and 1"),
        ({"model": "erdos-renyi", "n": 10**7, "p": 0.5}, "^graph: .* needs about"),
        ({"n": 5}, "^graph: give a file's path, or a model"),
        (5, "^graph: give a file's path, or a model"),
    ],
)
def test_errors_name_the_key(graph, message):
    with pytest.raises(ValidationError) as caught:
        Job(graph=graph)
    assert re.search(message, explain(caught.value, Job))
