"""Text as people save it."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.graph.io import delimited
from graphpert.graph.read import read_edge_rows


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "edges.csv"

    def rows(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        ids, source, target, weight = read_edge_rows(path, **options)
        columns = [ids.take(source).to_pylist(), ids.take(target).to_pylist()]
        return list(zip(*columns, *([] if weight is None else [weight.tolist()]), strict=True))

    return rows


NAMES = ["007", "7", "NA", "Zoë", "Ann Lee", "O'Neil, Pat", 'the "hub"', "東京", "x;y"]
HEADERS = [("source", "target"), ("FROM", "TO"), ("Src", "Dst"), ("from_bus", "to_bus"), ("Node 1", "Node 2")]


@settings(max_examples=400)
@given(
    nodes=st.permutations(NAMES) | st.lists(st.integers(0, 2**62), min_size=9, max_size=9, unique=True),
    weights=st.none() | st.lists(st.sampled_from([0.5, 2.0, 1250.75, 1e-7]), min_size=9, max_size=9),
    separator=st.sampled_from([",", ";", "\t", " ", "|"]),
    header=st.none() | st.sampled_from(HEADERS),
    title=st.sampled_from([None, "Edges", "Lines of the grid, 2024"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(
        st.sampled_from(["bom", "comments", "empty", "padded", "gzip", "quoted", "comma", "unended"])
    ),
)
def test_every_habit_gives_the_clean_files_rows(
    read, nodes, weights, separator, header, title, line_end, habits
):
    expected = [(nodes[i - 1], nodes[i], *([weights[i]] if weights else [])) for i in range(9)]
    mark = "," if "comma" in habits and separator != "," else "."

    def line(cells):
        def quote(cell):
            text = io.StringIO()
            quoting = csv.QUOTE_ALL if "quoted" in habits else csv.QUOTE_MINIMAL
            csv.writer(text, delimiter=separator, quoting=quoting).writerow([cell])
            return text.getvalue().strip() if cell != "" else ""

        cells = [quote(repr(cell).replace(".", mark) if isinstance(cell, float) else cell) for cell in cells]
        return separator.join(f"  {cell} " if "padded" in habits else cell for cell in cells)

    width = len(expected[0])
    lines = [line(row) for row in expected]
    if "empty" in habits:
        lines[3:3] = ["", "  ", separator * (width - 1)]
    if "comments" in habits:
        lines[1:1] = ["# a comment, with; all\tsorts", '% an "odd quote']
    if header:
        lines.insert(0, line([*header, "Weight"][:width]))
        if title:
            lines[:0] = [line([title, "", ""][:width]), ""]
    if "comments" in habits:
        lines.insert(0, "#exported 2024")
    text = "\ufeff" * ("bom" in habits) + line_end.join(lines) + line_end * ("unended" not in habits)
    assert read(gzip.compress(text.encode()) if "gzip" in habits else text) == expected


PLAIN, WEIGHTED, NAMED = [(1, 2), (2, 3)], [(1, 2, 0.5), (2, 3, 4)], [("ann", "bob"), ("bob", "cy")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2", [(1, 2)]),
        ("a,b\n", [("a", "b")]),
        ("a,b\nb,c\n", [("a", "b"), ("b", "c")]),
        ("a b\nc d\nd e\ne f\nf c\n", [("a", "b"), ("c", "d"), ("d", "e"), ("e", "f"), ("f", "c")]),
        ("node1,node2\nnode2,node3\n", [("node1", "node2"), ("node2", "node3")]),
        ("s,a\na,t\n", [("s", "a"), ("a", "t")]),
        ("source,a,1\na,sink,2\n", [("source", "a", 1), ("a", "sink", 2)]),
        ("source,a\na,target\nsource,target\n", [("source", "a"), ("a", "target"), ("source", "target")]),
        ("x,1\n1,2\n", [("x", "1"), ("1", "2")]),
        ("ann,bob\nbob,cy\n", NAMED),
        ("u,v\nann,bob\nbob,cy\n", NAMED),
        ("u v w\n1 2 0.5\n2 3 4\n", WEIGHTED),
        ("a,b\n1,2\n2,3\n", PLAIN),
        ("von;nach\n1;2\n2;3\n", PLAIN),
        ("person,friend,since\nann,bob,2001\nbob,cy,2002\n", NAMED),
        ("protein1 protein2 score\n1 2 900\n2 3 800\n", PLAIN),
        ("id,weight,target,source\n7,0.5,2,1\n8,4,3,2\n", WEIGHTED),
        ("start_time,end_time,caller,callee\n5,6,1,2\n7,8,2,3\n", PLAIN),
        ("from_name,to_name,from_id,to_id\na,b,1,2\nb,c,2,3\n", PLAIN),
        ("source,target,tags\n1,2,a;b\n2,3,c;d\n", PLAIN),
        (",source,target\n0,1,2\n1,2,3\n", PLAIN),
        (",0,1\n0,1,2\n1,2,3\n", PLAIN),
        ('"from" "to"\n"1" "ann" "bob"\n"2" "bob" "cy"\n', NAMED),
        ("2024\nfrom,to\n1,2\n\ufefffrom,to\n2,3\n", PLAIN),
        ("from,to\n(a),(b)\n(b),(c)\n", [("(a)", "(b)"), ("(b)", "(c)")]),
        ("# FromNodeId\tToNodeId\tNote\n1\t2\tx\n2\t3\ty\n", PLAIN),
        ("sep=;\nsource;target\n1;2\n2;3\n", PLAIN),
        ("My network\n1,2\n2,3\n", PLAIN),
        ("My network,,\n1,2,0.5\n2,3,4\n", WEIGHTED),
        ("Author:,Ann\nDate:,2024-01-05\n\nsource,target\n1,2\n2,3\n", PLAIN),
        ("Links from A to B\nfrom to\n1 2\n2 3\n", PLAIN),
        ("source,target\n1,2,\n2,3,\n", PLAIN),
        ("source,target,\n1,2\n2,3\n", PLAIN),
        ("source target\n------ ------\n1 2\n2 3\n", PLAIN),
        ("source,target,weight\n-,-,MW\n1,2,0.5\n2,3,4\n", WEIGHTED),
        ("source,target\n1,2\nsource,target\n2,3\n", PLAIN),
        ("# src dst time\n1 2 1700000000\n2 3 1700000001\n", PLAIN),
        ("#source,target,weight\n1,2,0.5\n#7,8,9\n2,3,4\n", WEIGHTED),
        ("1 2 # the first\n2 3\n", PLAIN),
        ("1, 2, 0.5\n2, 3, 4\n", WEIGHTED),
        ("1 2\t0.5\n2 3\t4\n", WEIGHTED),
        ("1\t\t2\n2\t\t3\n", PLAIN),
        ("1\t2\n2 3\n", PLAIN),
        ("1.0,2\n2.0,3\n", PLAIN),
        ("1.000000000000000000e+00 2.000000000000000000e+00\n2.000000000000000000e+00 3.0e+00\n", PLAIN),
        ("1.0,1\n1,01\n", [("1.0", "1"), ("1", "01")]),
        ("1.1,1.10\n1.10,2.0\n", [("1.1", "1.10"), ("1.10", "2.0")]),
        ("10.0.0.1 10.0.0.2\n", [("10.0.0.1", "10.0.0.2")]),
        ("#news,#sport\n# a comment\nann,#news\n", [("#news", "#sport"), ("ann", "#news")]),
        ("from      to\nNew York  Rome\nRome      San Jose\n", [("New York", "Rome"), ("Rome", "San Jose")]),
        ("New York\tSan Jose\nSan Jose\tNew Delhi\n", [("New York", "San Jose"), ("San Jose", "New Delhi")]),
        ('source,target,note\n1,2,"two\nlines"\n2,3,5" pipe\n', PLAIN),
        ("source;target;weight\n1;2;1.250,5\n2;3;12.000\n", [(1, 2, 1250.5), (2, 3, 12000)]),
        ('source,target,weight\n1,2,"1,250.5"\n2,3,"12,000"\n', [(1, 2, 1250.5), (2, 3, 12000)]),
        ("1 2 {}\n2 3 {}\n", PLAIN),
        ("1 2 {'color': 'a, b', 'weight': np.float64(0.5)}\n2 3 {}\n", [(1, 2, 0.5), (2, 3, 1)]),
        ("% bip unweighted\n1 1\n2 1\n", [("left 1", "right 1"), ("left 2", "right 1")]),
        ("1,2,3\n2,3,1\n3,1,2\n", [(1, 2, 3), (2, 3, 1), (3, 1, 2)]),
        ("0,1,0\n1,0,1\n0,1,0\n", [(0, 1), (1, 0), (1, 2), (2, 1)]),
        (",b,a\nb,,2\na,2,\n", [("b", "a", 2), ("a", "b", 2)]),
        ("bus,5,7\n5,0,2\n7,2,0\n", [(5, 7, 2), (7, 5, 2)]),
    ],
)
def test_layouts(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "edges.csv: the file is empty"),
        ("# nothing\n", "no rows of data"),
        ("source,target\n", "there are no edges"),
        ("source,target\n1,2\n\n# note\n2,3,4\n3,4\n", "edges.csv, row 5: expected 2 columns but found 3"),
        ("1 2\n2 3\n3", "row 3: expected 2 columns but found 1"),
        ("1\n1,2\n2,3\n3,4\n", "row 1: expected 2 columns but found 1"),
        ("ann\nann,bob\nbob,cy\ncy,ann\n", "row 1: expected 2 columns but found 1"),
        ("1,2,3\n1,2\n2,3\n3,4\n", "expected . columns but found"),
        ("source,target\n1,2,3\n2,3,4\n", "row 2: expected 2 columns but found 3"),
        ("source,target\n1,2,3,4\n2,3,4,5\n", "row 2: expected 2 columns but found 4"),
        ("1,\n1,2\n2,3\n", "row 1: a node is missing from column 2"),
        ("source\ttarget\tweight\n1\t\t2\n", "row 2: a node is missing from 'target'"),
        ("source,target,note\n1,2,a\n,,b\n", "row 3: a node is missing"),
        ("source,target\n1,2\n#N/A,3\n", "a node is missing"),
        ("Title\n\nfrom;to;weight\n1;2;-0,5\n", "row 4: edge 1–2 has a negative weight, -0.5"),
        ("source,target,weight\n1,2,1\n2,3,heavy\n", "row 3: the weight of edge 2–3 is 'heavy'"),
        ("source,target,weight\n1,2,\n", "row 2: the weight of edge 1–2 is missing"),
        ("a,b,red\nb,c,blue\n", "row 1: .*--weight none"),
        ("1;2;0,5\n2;3;0.5\n", "is not a finite number"),
        ('source,target,note\n1,2,"open\n2,3,x\n', "row 2: a quotation mark is never closed"),
        ("from,to\n%a,b\nb,c\n", "ambiguous.*--comment"),
        pytest.param("hub,depot\n" + "1,2\n" * 999 + "hub,1\n", "ambiguous.*--no-header", id="late id"),
        ("1\n2\n3\n", "needs two columns"),
        ("node,x,y\n1,2,3\n", "--source and --target"),
        ("from_a,to_a,from_b,to_b\n1,2,3,4\n", "--source and --target"),
        ("1\t2\t1,250\n", "row 1: '1,250' .* ambiguous.*--decimal"),
        ("owner,pet\nann,rex\nann,tom\nbob,rex\n", "ambiguous.*--header or --no-header"),
        ("from,to\nann,bob\nbob,cy\ncy,ann\ncy,di\n#news,ann\n", "ambiguous.*--comment"),
        ("from,to\nZoë,Ann\n".encode("cp1252"), "--encoding"),
        ("from,to\n1,2\n".encode("utf-16"), "--encoding"),
        ("from,to\n1,2\n".encode("utf-16-le"), "--encoding"),
        (gzip.compress(b"1,2\n" * 50)[:-9], "cut short"),
        ('{"nodes": [], "links": []}', "JSON"),
        ("<!DOCTYPE html>\n<html>a b</html>", "web page"),
    ],
)
def test_faults_name_the_file_the_row_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("owner,pet\nann,rex\n", {"header": True}, [("ann", "rex")]),
        ("from,to\nto,fro\n", {"header": False}, [("from", "to"), ("to", "fro")]),
        ("Title\nline,x,y\n9,1,2\n", {"source": "X", "target": "y"}, [(1, 2)]),
        ("9,1,2,0.5\n", {"source": 2, "target": 3}, [(1, 2, 0.5)]),
        ("1:2\n", {"separator": ":"}, [(1, 2)]),
        ("1\t2\t1,250\n", {"decimal": "."}, [(1, 2, 1250)]),
        ("1\t2\t1,250\n", {"decimal": ","}, [(1, 2, 1.25)]),
        ("a,b\n#c,a\n", {"comment": "none"}, [("a", "b"), ("#c", "a")]),
        ("! note\n1,2\n!3,4\n", {"comment": "!"}, [(1, 2)]),
        ("from,to\nZoë,Ann\n".encode("cp1252"), {"encoding": "cp1252"}, [("Zoë", "Ann")]),
        ("from\tto\nZoë\tAnn\n".encode("utf-16"), {"encoding": "utf-16"}, [("Zoë", "Ann")]),
    ],
)
def test_options_settle_the_layout(read, text, options, expected):
    assert read(text, **options) == expected


def test_rows_keep_their_numbers_and_ids_their_text_across_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 100)
    lines = [f'{n},{n + 1},1,"a\nb"' if n % 7 else "" for n in range(1, 1000)]
    text = "source,target,weight,note\n" + "\n".join(lines)
    assert read(f"{text}\n007,7,2,\n") == [
        *((str(n), str(n + 1), 1) for n in range(1, 1000) if n % 7),
        ("007", "7", 2),
    ]
    with pytest.raises(InputError, match="row 1001: edge 5–6 has a negative"):
        read(f"{text}\n5,6,-1,\n")


@pytest.mark.parametrize("header", ["person,friend", "User ID,Follower ID", "u,v"])
def test_a_header_above_a_few_named_nodes_is_no_edge(read, header):
    assert read(f"{header}\na,b\nc,d\n") == [("a", "b"), ("c", "d")]


def test_nodes_may_bear_the_names_of_columns(read):
    assert read("u,v\nv,w\n") == [("u", "v"), ("v", "w")]
    assert read("buyer,seller\nseller,bank\n") == [("buyer", "seller"), ("seller", "bank")]


@pytest.mark.parametrize("first", ["zed", "zed,", "zed,yan,3"])
def test_a_faulty_first_row_of_names_is_no_title(read, first):
    with pytest.raises(InputError, match="row 1"):
        read(f"{first}\nbob,carol\ncarol,dave\n")


def test_aligned_names_with_spaces_need_no_header(read):
    text = "New York   Los Angeles   1.5\nLos Angeles   Reno   2\nReno   New York   3\n"
    assert read(text)[0] == ("New York", "Los Angeles", 1.5)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_remark_after_numbers_is_no_part_of_an_id(read, separator):
    assert read("1,2 # old line\n2,3\n".replace(",", separator)) == [(1, 2), (2, 3)]
    assert read("from,to\n1,Pier # 9\n".replace(",", separator)) == [("1", "Pier # 9")]


def test_a_quoted_message_may_have_lines_like_comments(read):
    text = 'from,to,text\nann,bob,"see\n#news, a, b"\n# a "remark"\nbob,cy,"yes\n% no"\ncy,di,"fine"\n'
    assert read(text) == [("ann", "bob"), ("bob", "cy"), ("cy", "di")]


def test_a_dotted_id_is_the_same_at_either_end(read):
    assert read("from,to\n1.0,2.0\n2.0,2.5\n") == [("1.0", "2.0"), ("2.0", "2.5")]


def test_arrow_parses_no_memory_that_python_owns(read, monkeypatch):
    """Its reading thread may free the input while the interpreter exits, and must not need Python for that."""
    reader, sources = delimited.pa.BufferReader, []
    monkeypatch.setattr(delimited.pa, "BufferReader", lambda data: sources.append(data) or reader(data))
    read("1,2\n")
    assert [type(data) for data in sources] == [delimited.pa.Buffer]
    assert sources[0].is_mutable
