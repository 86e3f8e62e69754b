import datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.graph.events import NO_COLOR, read_events


def times(values, **options):
    table = pd.DataFrame({"from": 1, "to": 2, "when": values})
    return read_events(table, time="when", **options).time.tolist()


def test_the_enron_log_keeps_every_row(data):
    path = data / "communications/enron_events.csv.gz"
    events, expected = read_events(path, color="topic", time="time", missing_color=0), pd.read_csv(path)
    assert (len(events), events.n_nodes, events.colors) == (125_409, 184, (1, 2, 3))
    assert np.count_nonzero(events.source == events.target) == 16_483
    assert np.array_equal(events.time, pd.to_datetime(expected.time))
    assert np.array_equal(events.color, np.where(expected.topic > 0, expected.topic - 1, NO_COLOR))


def test_rows_keep_their_direction_and_colours_are_sorted():
    rows = [("b", "a", 10), ("a", "a", 9), ("b", "a", None), ("a", "c", 10)]
    network = nx.MultiDiGraph([(u, v, {"color": c} if c else {}) for u, v, c in rows])
    for source in (rows, network, pd.DataFrame(rows, columns=["Sender", "Recipient", "Colour"])):
        events = read_events(source)
        assert (events.ids.to_pylist(), events.colors) == (["a", "b", "c"], (9, 10))
        found = zip(events.source, events.target, events.color, strict=True)
        assert sorted(found) == [(0, 0, 0), (0, 2, 1), (1, 0, NO_COLOR), (1, 0, 1)]


def test_without_colours_there_is_one_and_zero_weights_are_no_events():
    events = read_events({"source": [1, 2], "target": [2, 3], "weight": [0, 2], "layer": ["a", "b"]})
    assert (events.colors, events.source.tolist(), events.color.tolist()) == (("all",), [1], [0])


def test_a_log_without_a_header(tmp_path):
    (tmp_path / "log").write_text("2024-01-05 10:00:00,7,8,red\n2024-01-06 10:00:00,8,9,blue\n")
    events = read_events(tmp_path / "log", time=1)
    assert (events.ids.to_pylist(), events.colors) == ([7, 8, 9], ("blue", "red"))
    (tmp_path / "log").write_text("7 8 1700000000\n8 9 1700000001\n")
    assert read_events(tmp_path / "log").colors == ("all",)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S", "%c"),
        *("%m/%d/%y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%B %d, %Y at %I:%M:%S%p"),
        *("%a, %d %b %Y %H:%M:%S +0000 (UTC)", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%d/%b/%Y:%H:%M:%S +0000"),
    ],
)
@given(st.lists(st.datetimes(datetime.datetime(1975, 1, 1), datetime.datetime(2060, 1, 1)), max_size=5))
def test_usual_spellings(spelling, moments):
    moments = [moment.replace(microsecond=0) for moment in moments] + [datetime.datetime(2024, 2, 29, 12)]
    assert times([moment.strftime(spelling) for moment in moments]) == moments


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (1719835200, {}),
        ("1719835200000", {}),
        (1719835200.0, {"timezone": "Europe/Paris"}),
        (1719835200 * 10**9, {}),
        ("2024-07-01T14:00+02:00", {"timezone": "Asia/Tokyo"}),
        ("2024-07-01 14:00", {"timezone": "Europe/Paris"}),
        ("1st July 2024 5:00 am PDT", {}),
        ("Mon Jul 01 2024 17:30:00 GMT+0530", {}),
        ("01/07/2024 12:00", {"time_format": "day-first"}),
        ("07/01/2024 8:00", {"time_format": "month-first", "timezone": "America/New_York"}),
        ("183 of 2024 13 +0100", {"time_format": "%j of %Y %H %z"}),
        (45474.5, {"time_format": "excel"}),
        (pd.Timestamp("2024-07-01 14:00", tz="Europe/Paris"), {}),
        (pd.Timestamp("2024-07-01 14:00"), {"timezone": "Europe/Paris"}),
    ],
)
def test_zones_and_units_give_utc(value, options):
    assert times([value], **options) == [datetime.datetime(2024, 7, 1, 12)]


def test_one_column_may_mix_spellings_and_zones():
    values = ["2024-07-01", "2024-07-01 02:00+02:00", "20240701", "2024-06-30T23:59:59.999999999Z"]
    start = datetime.datetime(2024, 7, 1)
    assert times(values) == [start] * 3 + [start - datetime.timedelta(microseconds=1)]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["01/01/2024", "01/02/2024"], {}, "row 2: .*ambiguous.*--time-format day-first"),
        (["13/01/2024", "01/13/2024"], {}, "row 2: .*another order"),
        (["13/01/2024"], {"time_format": "month-first"}, "not a real date"),
        (["2024-01-01", "2024-02-31"], {}, "row 2: the time '2024-02-31' is not a real date"),
        (["2024-01-01 25:00"], {}, "not a real date"),
        (["2024-01-01", None], {}, "row 2: the time is missing"),
        (["2024-01-01", "soon"], {}, "row 2: .*--time-format"),
        (["2024-01-01 10:00 IST"], {}, "zone that is not known"),
        ([1, 2, 3], {}, "ambiguous.*--time-format s"),
        ([1719835200, 1719835200, 1719835200000], {}, "row 3: .*out of range"),
        (["2024"], {"time_format": "%d.%m"}, "does not fit"),
        (["2024-01-01"], {"time_format": "iso"}, "day-first, month-first"),
        (["2024-01-01"], {"timezone": "Mars/Base"}, "no such zone"),
    ],
)
def test_doubtful_times_are_errors(values, options, message):
    with pytest.raises(InputError, match=message):
        times(values, **options)


@pytest.mark.parametrize("values", [[31220, 31240], [2023, 2024], ["24-01-30", "24-01-31"]])
def test_times_that_could_mean_several_things_are_not_guessed(values):
    with pytest.raises(InputError, match=r"ambiguous.*--time-format"):
        times(values)
