import itertools
import json

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import graphpert as gp
from graphpert.chatter.scans import scan_events
from tests.chatter.mail import joined, meeting, traffic

NAMES = ["<b>x</b>", "$a_{$", "[/red]", "d", "e", "f", "g"]
LOG = ("--time", "time", "--window", "7d", "--color", "topic")


@pytest.fixture
def graph_file(tmp_path):
    pairs = [(str(u), str(v)) for u, v in nx.gnm_random_graph(80, 200, seed=1).edges]
    source, target = zip(*pairs, *itertools.combinations(NAMES, 2), strict=True)
    color = np.random.default_rng(0).choice(["$b", "a", ""], len(source), p=[0.6, 0.3, 0.1])
    pyarrow.csv.write_csv(
        pa.table({"source": source, "target": target, "color": color}), tmp_path / "graph.csv"
    )
    return str(tmp_path / "graph.csv")


@pytest.fixture
def log_file(tmp_path):
    log = joined(traffic(range(60)), meeting(50, range(10, 18), "fraud"), meeting(-2000, [1, 2]))
    pyarrow.csv.write_csv(log, tmp_path / "mail.csv")
    return str(tmp_path / "mail.csv")


def job(params, **settings):
    return {"kind": "chatter-test", "params": params, **settings}


@pytest.mark.parametrize(("null", "task_size"), [(None, 7), ([60, 9, 5, 3], 40)])
def test_a_job_gives_the_functions_draws_for_any_task_size(graph_file, tmp_path, null, task_size):
    params = {"events": graph_file} | ({"null": null} if null else {})
    run = gp.run(job(params, seed=3, replicates=99, task_size=task_size), out=tmp_path / "run", workers=1)
    result = gp.chatter_test(graph_file, null=null, replicates=99, seed=3)
    results = [result] + [result.fitted] * (null is None)
    assert run.table("draws")["values"].to_pylist() == np.hstack([each.draws for each in results]).tolist()
    assert run.result("nulls")["pvalue"].to_pylist() == [each.pvalue for each in results]
    assert run.summary["nodes"].to_pylist() == [result.nodes]
    assert sorted(result.nodes) == sorted(NAMES)
    drawn = gp.chatter_test(run.replicate_graph(5), null=null, n=87, replicates=1)
    assert drawn.statistics["observed"][0].as_py() == pytest.approx(result.draws[5, 0])


def test_the_command_names_the_group_and_what_each_null_detects(cli, graph_file, tmp_path):
    done = cli("chatter", graph_file, "--replicates", 99, "--out", "run")
    assert done.exit_code == 0
    assert done.stdout.startswith("A group talks among itself")
    assert all(words in done.stdout for words in (*NAMES[:3], "p = 0.01", "Under a fitted Dirichlet null"))
    (tmp_path / "graph.csv").unlink()
    assert cli("reduce", "run").exit_code == 0
    assert [plot.name for plot in gp.open_run("run").figures()] == ["null-degrees", "null-fitted", "group"]


def test_a_logs_job_gives_the_functions_rows(log_file, tmp_path):
    params = {"events": {"path": log_file, "time": "time", "color": "topic"}, "window": "7d", "threshold": 2}
    run = gp.run(job(params, task_size=13), out=tmp_path / "run", workers=1)
    scan = scan_events(log_file, window="7d", color="topic", threshold=2)
    for name in ("windows", "color_windows", "alarm_links", "alarms"):
        stored, expected = (run.result if name == "alarms" else run.table)(name), getattr(scan, name)
        assert stored.select(expected.column_names).to_pylist() == expected.to_pylist()
    assert [plot.name for plot in run.figures()] == ["timeline", "group"]


def test_nightly_use(cli, log_file, tmp_path):
    def nightly(*options):
        return json.loads(cli("chatter", log_file, *LOG, "--out", "run", "--json", *options).stdout)

    answer = nightly()
    assert "window from 2021-12-20" in answer["headline"]
    assert sorted(answer["tables"]["Alarms"][0]["nodes"]) == list(range(10, 18))
    assert all(words in " ".join(answer["notes"]) for words in ("no p-value", "strays: 2", "unfinished"))
    parts = sorted((tmp_path / "run" / "windows").iterdir())
    assert nightly("--since", "2022-02-15")["headline"].startswith("No alarms in 1 scored window of 7d since")
    assert nightly("--since", "2030-01-01")["headline"].startswith("No complete window")
    assert sorted((tmp_path / "run" / "windows").iterdir()) == parts


def test_weights_reach_the_scan(cli, log_file):
    assert cli("chatter", log_file, *LOG, "--color-weight", "work=2", "--out", "run").exit_code == 0
    expected = scan_events(log_file, window="7d", color="topic", weights={"work": 1}).windows["score"]
    assert gp.open_run("run").table("windows")["score"].equals(expected)


def test_the_enron_command(cli, data):
    folder = data / "communications"
    options = ("--time", "time", "--window", "7d", "--origin", "1998-11-12", "--directed", "--out", "run")
    assert "2001-05-17" in cli("chatter", folder / "enron_events.csv.gz", *options).stdout
    expected = pyarrow.csv.read_csv(folder / "enron_scan_expected.csv")
    np.testing.assert_allclose(gp.open_run("run").table("windows")["score"], expected["score"], atol=1e-6)


def test_graphs_and_logs_share_a_job(graph_file, log_file, tmp_path):
    cells = [{"events": graph_file}, {"events": {"model": "erdos-renyi", "n": 5, "p": 0}}]
    cells.append({"events": {"path": log_file, "time": "time"}, "window": "7d"})
    run = gp.run(job({}, cells=cells, replicates=19), out=tmp_path / "run", workers=1)
    assert (
        run.answer().headline
        == "Chatter is found in 1 of 2 tests of a graph. There are alarms in 1 of 1 scan of a log."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--time", "time"), "needs `window`"),
        (("--window", "7d"), "--time COL"),
        (("--since", "2021-01-01"), "applies only to a log"),
        ((*LOG, "--null", "1,2"), "applies only to one graph"),
        ((*LOG, "--origin", "soon"), "is no date"),
        ((*LOG, "--history", "40"), "too short"),
        ((*LOG, "--color-weight", "work"), "such as legal=2"),
        (("--time", "time", "--window", "7"), "no window length"),
        (("--color", "topic", "--null", "9,1"), "needs 4"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, log_file, tmp_path, options, message):
    done = cli("chatter", log_file, *options, "--out", "run")
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())
    assert not (tmp_path / "run").exists()
