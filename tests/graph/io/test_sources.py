"""Every format and object gives back the graph that was written."""

import functools
import gzip
import http.server
import logging
import pickle
import sys
import threading

import fsspec
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.graph.convert import to_networkx
from graphpert.graph.read import read_graph


def weights(network):
    return {frozenset(edge): weight for *edge, weight in network.edges(data="weight")}


def frame(network):
    return nx.to_pandas_edgelist(network)


def matrix(network):
    return nx.to_scipy_sparse_array(network, sorted(network))


def saved(name, write):
    def save(network, folder):
        write(network, folder / name)
        return folder / name

    return save


def parquet_folder(network, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    frame(network)[:1].to_parquet(path / "a.parquet")
    frame(network)[1:].to_parquet(path / "b.parquet")


def workbook(network, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a grid"]}).to_excel(book, sheet_name="Notes", index=False)
        frame(network).to_excel(book, sheet_name="Lines", startrow=2, startcol=1)


EDGE_LISTS = {
    "csv": saved("g.csv", lambda g, path: frame(g).to_csv(path)),
    "gzip": saved("g.tsv.gz", lambda g, path: frame(g).to_csv(path, sep="\t", index=False)),
    "xz": saved("g.csv.xz", lambda g, path: frame(g).to_csv(path, index=False)),
    "networkx list": saved("g.edges", nx.write_edgelist),
    "weighted list": saved("g.txt", nx.write_weighted_edgelist),
    "parquet": saved("g.parquet", lambda g, path: frame(g).to_parquet(path)),
    "parquet folder": saved("parts", parquet_folder),
    "hive folder": saved("parts", lambda g, path: frame(g).to_parquet(path, partition_cols=["source"])),
    "excel": saved("g.xlsx", workbook),
    "pandas": lambda g, _: frame(g),
    "pandas categories": lambda g, _: frame(g).astype({"source": "category"}),
    "pandas index": lambda g, _: frame(g).set_index(["source", "target"]),
    "pandas without names": lambda g, _: frame(g).set_axis(range(3), axis=1)[::-1],
    "polars": lambda g, _: pl.from_pandas(frame(g)),
    "arrow": lambda g, _: pa.table(frame(g)),
    "records": lambda g, _: list(g.edges(data=True)),
    "tuples": lambda g, _: g.edges(data="weight"),
}
NETWORKS = {
    "graphml": saved("g.graphml", nx.write_graphml),
    "xml": saved("g.xml", nx.write_graphml),
    "gml": saved("g.gml.gz", nx.write_gml),
    "pajek": saved("g.net", nx.write_pajek),
    "gml both ways": saved("g.gml", lambda g, path: nx.write_gml(g.to_directed(), path)),
    "labelled matrix": saved("g.csv", lambda g, path: nx.to_pandas_adjacency(g).to_csv(path)),
    "labelled frame": lambda g, _: nx.to_pandas_adjacency(g),
    **{
        kind.__name__: lambda g, _, kind=kind: kind(g)
        for kind in (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
    },
}
MATRICES = {
    "mtx": saved("g.mtx", lambda g, path: scipy.io.mmwrite(path, matrix(g))),
    "dense mtx": saved("g.mtx", lambda g, path: scipy.io.mmwrite(path, matrix(g).toarray())),
    "npz": saved("g.npz", lambda g, path: sp.save_npz(path, matrix(g))),
    "dense npz": saved("g.npz", lambda g, path: np.savez(path, matrix(g).toarray())),
    "npy": saved("g.npy", lambda g, path: np.save(path, matrix(g).toarray())),
    "savetxt": saved("g.txt", lambda g, path: np.savetxt(path, matrix(g).toarray())),
    "triangle": lambda g, _: sp.triu(matrix(g)),
    "lil": lambda g, _: sp.lil_matrix(matrix(g)),
    "dense": lambda g, _: matrix(g).toarray(),
    "dense frame": lambda g, _: pd.DataFrame(matrix(g).toarray()),
}
FORMS = EDGE_LISTS | NETWORKS | MATRICES
IDS = [list(range(7)), [5, 10**12, -1, 40, 7, 1000, 3], ["007", "7", "NA", "Zoë", "a&b", "<i>", "東京"]]


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(
    edges=st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 5), st.sampled_from([0.1, 2, 1e-9])), max_size=12
    ),
    ids=st.sampled_from(IDS),
)
def test_a_graph_reads_back_the_same(tmp_path_factory, form, edges, ids):
    ids = IDS[0] if form in MATRICES else ids
    network = nx.empty_graph(ids)
    network.add_weighted_edges_from(
        (ids[u], ids[(u + d) % 6], w) for u, d, w in [(0, 1, 3.5), (1, 1, 1.5), *edges]
    )
    graph = read_graph(FORMS[form](network, tmp_path_factory.mktemp("form")))
    assert weights(to_networkx(graph)) == weights(network)
    assert graph.circuits.max() == 1
    assert graph.ids.to_pylist() == sorted(n for n in network if form not in EDGE_LISTS or network.degree(n))


def test_small_integer_weights_do_not_overflow():
    triangle = (200 * (1 - np.eye(3))).astype(np.uint8)
    halves = sp.coo_array((np.full(2, 200, np.uint8), ([0, 0], [1, 1])), shape=(2, 2))
    for source in (triangle, sp.csr_array(triangle)):
        assert np.linalg.eigvalsh(read_graph(source).laplacian.toarray()) == pytest.approx([0, 600, 600])
    assert read_graph(halves).weight.tolist() == [400]


def test_arrays_that_are_not_square_are_edge_lists():
    edges = np.array([[0, 1], [1, 2], [2, 3], [3, 9]])
    assert read_graph(edges).ids.equals(read_graph(edges.T).ids)
    assert read_graph(edges).n_edges == 4
    with pytest.raises(InputError, match="square"):
        read_graph(np.ones((4, 5)))


def test_an_undirected_file_that_lists_both_ways_is_read_once(tmp_path):
    path = tmp_path / "g"
    path.write_text(
        "graph [ node [ id 4 ] node [ id 2 ] edge [ source 4 target 2 ] edge [ source 2 target 4 ] ]"
    )
    assert read_graph(path).circuits.tolist() == [1]
    path.write_text("*Vertices 3\n*Edges\n2 1 5\n1 2 5\n")
    graph = read_graph(path)
    assert (graph.ids.to_pylist(), graph.weight.tolist()) == ([1, 2, 3], [5])


def test_gml_nodes_go_by_their_labels_unless_told_otherwise(tmp_path):
    path = tmp_path / "g.gml"
    path.write_text('graph [ node [ id 4 label "a" ] node [ id 2 label "b" ] edge [ source 4 target 2 ] ]')
    assert read_graph(path).ids.to_pylist() == ["a", "b"]
    assert read_graph(path, node_id="id").ids.to_pylist() == [2, 4]


@pytest.mark.parametrize("form", ["gml both ways", "graphml"])
def test_a_weight_that_is_nan_is_not_taken_for_a_missing_one(tmp_path, form):
    network = nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {})])
    assert read_graph(FORMS[form](network, tmp_path)).weight.tolist() == [2, 1]
    network.add_edge(2, 3, weight=float("nan"))
    with pytest.raises(InputError, match="edge 2–3"):
        read_graph(FORMS[form](network, tmp_path))


def test_graphml_defaults_nesting_and_a_declared_encoding(tmp_path):
    (tmp_path / "g.xml").write_text(
        """<?xml version="1.0" encoding="ISO-8859-1"?>
        <graphml><key id="w" for="edge" attr.name="weight" attr.type="double"><default>4</default></key>
        <graph><node id="é"><graph><node id="inner"/></graph></node>
        <edge source="é" target="inner"/><edge source="é" target="undeclared"><data key="w">2</data></edge>
        </graph></graphml>""",
        "latin-1",
    )
    graph = read_graph(tmp_path / "g.xml")
    assert (graph.ids.to_pylist(), graph.weight.tolist()) == (["inner", "undeclared", "é"], [4, 2])


@pytest.mark.parametrize("place", ["pos 1 pos 2.E-01", "graphics [ x 1 y 0.2 w 9 ]"])
def test_gml_positions(tmp_path, place):
    (tmp_path / "g.gml").write_text(f'graph [ node [ id 0 label "directed 0 graph [" {place} ] ]')
    graph = read_graph(tmp_path / "g.gml")
    assert (graph.ids.to_pylist(), graph.node_data["position"].tolist()) == (
        ["directed 0 graph ["],
        [[1, 0.2]],
    )


def test_networkx_nodes_that_are_written_alike_are_refused():
    with pytest.raises(InputError, match="two nodes have the id 1"):
        read_graph(nx.Graph([(1, "1")]))


@pytest.mark.parametrize(
    "form", ["gzip", "parquet", "excel", "graphml", "gml both ways", "mtx", "npz", "npy"]
)
def test_a_truncated_file_is_an_error(tmp_path, form):
    path = FORMS[form](nx.karate_club_graph(), tmp_path)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(InputError, match=f"{path.name}.*cut short"):
        read_graph(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("this was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap()])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "b.npz", trap)
    np.savez(tmp_path / "c.npz", format=trap)
    (tmp_path / "d.gpickle.gz").write_bytes(gzip.compress(pickle.dumps(trap)))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="pickle"):
            read_graph(path)


@pytest.mark.parametrize("size", ["9 9 1000000000000", "3000000000 3000000000 1"])
def test_a_matrix_that_cannot_fit_is_refused(tmp_path, size):
    path = tmp_path / "huge.mtx"
    path.write_text(f"%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2\n")
    with pytest.raises(InputError, match=r"needs about .* of memory|more than the limit"):
        read_graph(path)


@pytest.mark.parametrize(("form", "library"), [("gml", "igraph"), ("excel", "python_calamine")])
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, form, library):
    path = FORMS[form](nx.path_graph(3), tmp_path)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=r'pip install ".\[formats\]"'):
        read_graph(path)


def test_several_fitting_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "g.xlsx") as book:
        for size in (3, 5):
            frame(nx.path_graph(size)).to_excel(book, sheet_name=f"P{size}", index=False)
    with pytest.raises(InputError, match="--sheet: 'P3', 'P5'"):
        read_graph(tmp_path / "g.xlsx")
    assert [read_graph(tmp_path / "g.xlsx", sheet=sheet).n_nodes for sheet in ("p5", 1)] == [5, 3]


@pytest.mark.parametrize("name", ["a[1]", "*", "a::b", "é ?#%20"])
@pytest.mark.parametrize("form", ["csv", "parquet", "parquet folder"])
def test_names_are_literal(tmp_path, name, form):
    (tmp_path / "a1").write_text("1,2\n")
    assert read_graph(FORMS[form](nx.path_graph(4), tmp_path).rename(tmp_path / name)).n_edges == 3


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://ann:secret@127.0.0.1:{running.server_port}"
        running.shutdown()


def test_urls_are_read_and_their_credentials_never_shown(tmp_path, server, caplog):
    caplog.set_level(logging.INFO, "graphpert")
    for form in ("gzip", "parquet", "npz", "graphml"):
        name = FORMS[form](nx.karate_club_graph(), tmp_path).name
        assert read_graph(f"{server}/{name}?token=secret").n_edges == 78
    (tmp_path / "bad.csv").write_text("1,2,-1\n")
    for name, cause in (("absent.csv", "no such file"), ("bad.csv", "negative")):
        with pytest.raises(InputError, match=f"{name}.*{cause}") as caught:
            read_graph(f"{server}/{name}?token=secret")
        assert "secret" not in str(caught.value)
    assert "g.npz" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize("remote", [False, True])
def test_the_files_of_a_parquet_folder_may_differ(tmp_path, remote):
    folder = f"memory://{tmp_path.name}" if remote else str(tmp_path)
    parts = {
        "kind=a%2Fb/one.parquet": {"src": pa.array([1], pa.int32()), "dst": [2], "note": ["x"]},
        "kind=007/two.parquet": {"dst": [3], "src": [2]},
        "_temporary/three.parquet": {"src": [8], "dst": [9]},
    }
    for name, columns in parts.items():
        with fsspec.open(f"{folder}/{name}", "wb") as file:
            pq.write_table(pa.table(columns), file)
    with fsspec.open(f"{folder}/README.md", "w") as file:
        file.write("About these files")
    assert read_graph(folder).ids.to_pylist() == [1, 2, 3]
    for condition, ids in (("kind == a/b", [1, 2]), ("kind == 007", [2, 3]), ("note != x", [2, 3])):
        assert read_graph(folder, where=condition).ids.to_pylist() == ids


def test_a_sheet_has_comments_and_numbers_whatever_the_decimal_mark(tmp_path):
    rows = [["from", "to", "weight"], [1, 2, 1.125], ["#checked", None, None], [2, 3, "2,5"], ["!", 4, 1]]
    pd.DataFrame(rows[:4]).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert read_graph(tmp_path / "a.xlsx", decimal=",").weight.tolist() == [1.125, 2.5]
    pd.DataFrame(rows).to_excel(tmp_path / "b.xlsx", header=False, index=False)
    assert read_graph(tmp_path / "b.xlsx", decimal=",", comment="#!").n_edges == 2


def test_the_edges_of_a_networkx_graph_are_a_list():
    assert read_graph(nx.Graph([(1, 2, {"weight": 3})]).edges).weight.tolist() == [3]
