"""An option reaches the reader alike from a command, through the job that the command saves."""

import click
import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from graphpert.cli.reading import events_options, graph_options, node_file_option
from graphpert.studies.inputs import EventsFile, GraphFile, NodeFile


@click.command()
@graph_options
@node_file_option("positions", "Where the nodes are.")
def with_graph(graph, positions):
    return graph, positions


@click.command()
@events_options
def with_events(events):
    return events


def parse(command, *words):
    return CliRunner().invoke(command, list(map(str, words)), standalone_mode=False).return_value


def test_defaults_stay_out_of_the_job():
    assert parse(with_graph, "g.csv") == ({"path": "g.csv"}, None)
    assert parse(with_events, "log.csv") == {"path": "log.csv"}


def test_a_graph_and_its_side_file(tmp_path):
    (tmp_path / "g.csv").write_text("é,b,4,1\né,b,4,1\nb,c,-1,1\nb,d,1,0\n", "cp1252")
    (tmp_path / "p.csv").write_text("n,e,who\n1,2,é\n3,4,b\n", "cp1252")
    words = "--no-header --weight 3 --reciprocal --repeats merge --where 3>0 --where 4=1 --encoding cp1252"
    side = ["--positions", tmp_path / "p.csv", "--positions-node", "who", "--positions-columns", "e, n"]
    table, positions = parse(with_graph, tmp_path / "g.csv", *words.split(), *side)
    graph = GraphFile.model_validate(table).load()
    assert (graph.ids.to_pylist(), graph.circuit_weight.tolist()) == (["b", "é"], [0.5])
    assert GraphFile.model_validate({**table, "weight": 3}).load() is graph
    assert NodeFile.model_validate(positions).load(graph, "positions").tolist() == [[4, 3], [2, 1]]


def test_events(tmp_path):
    (tmp_path / "log.csv").write_text("from,to,at,topic\n1,2,01/02/2024,0\n1,2,02/02/2024,5\n")
    words = "--color topic --missing-color 0 --time at --time-format day-first --timezone Etc/GMT-1"
    events = EventsFile.model_validate(parse(with_events, tmp_path / "log.csv", *words.split())).load()
    assert (events.colors, str(events.time[0])) == ((5,), "2024-01-31T23:00:00.000000")


@pytest.mark.parametrize("option", [{"repeats": "sum"}, {"colour": "x"}, {"weight": True}])
def test_a_job_refuses_bad_options(tmp_path, option):
    (tmp_path / "g.csv").write_text("1,2\n")
    with pytest.raises(ValidationError):
        GraphFile.model_validate({"path": str(tmp_path / "g.csv"), **option})
