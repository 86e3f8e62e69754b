"""Users' names stay text in pages, plots and the terminal."""

import csv
import html
import itertools
from pathlib import Path

import pyarrow as pa
import pytest

from graphpert.report.plots import finish, house_style, new_plot, sweep
from graphpert.report.text import text_columns

NAMES = ["<b>x</b>", "$a_{$", "[/red]", "{{7*7}}", "名前", "\x1b[31m"]


@pytest.mark.parametrize(
    "words",
    [("edges",), ("cluster", "--node", NAMES[0], "--node", NAMES[1]), ("chatter", "--color", "topic")],
    ids=lambda words: words[0],
)
def test_names_stay_text(cli, words):
    with Path("<i>$x_{$.csv").open("w", newline="", encoding="utf-8") as file:
        pairs = [
            *itertools.combinations(NAMES, 2),
            *((f"n{n}", f"n{(n + 1) % 40}") for n in range(40)),
            (NAMES[0], "n0"),
        ]
        rows = [(*pair, NAMES[number % 2]) for number, pair in enumerate(pairs)]
        csv.writer(file).writerows([("source", "target", "topic"), *rows])
    result = cli(words[0], "<i>$x_{$.csv", *words[1:], "--out", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert result.exit_code == 0
    assert NAMES[0] in result.stdout
    assert html.escape(NAMES[0]) in page
    assert not any(markup in page for markup in ("<b>", "<i>", "\x1b"))


def test_a_sweep_over_thousands_of_cells_draws_a_few_curves_with_plain_labels():
    rows = [{"x": x, "name": f"$a_{{$ {n}", "y": 10.0**-x, "y_se": 0.0} for x in range(60) for n in range(50)]
    with house_style():
        plot, axes = new_plot("sweep", "", ylabel="y")
        assert sweep(axes, pa.Table.from_pylist(rows), "y", ["x", "name"]) == "x"
        axes.set_yscale("log")
    assert finish(plot).png().startswith(b"\x89PNG")
    assert axes.get_legend().get_title().get_text() == "14 of 50 curves"
    assert not any("$" in label.get_text() for label in axes.get_yticklabels())


def test_errors_are_shown_beside_their_estimates():
    table = pa.table(
        {"p": [0.123456, None], "p_se": [0.00456, None], "unused": [None, None], "id": [NAMES[-1], "007"]}
    )
    assert text_columns(table, 5) == {"p": ["0.1235 ± 0.0046", "–"], "id": ["\\x1b[31m", "007"]}
