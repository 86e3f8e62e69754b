import itertools
import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graphpert.chatter.logs import Log, ScanSettings, scan_memory
from graphpert.chatter.neighbourhoods import neighbourhood_counts
from graphpert.chatter.scans import scan_events, scan_tables
from graphpert.chatter.windows import Width
from graphpert.errors import InputError
from graphpert.graph.events import Events, read_events
from tests.chatter.mail import MONDAY, WEEK, joined, meeting, rows, traffic, weeks_of

GROUP = [3, 14, 15, 35, 65, 79, 89, 92]


def weekly(log, **options):
    return scan_events(log, window="7d", **options)


def test_enron_matches_the_published_scan(data):
    folder = data / "communications"
    scan = weekly(folder / "enron_events.csv.gz", origin="1998-11-12", directed=True)
    expected = pyarrow.csv.read_csv(folder / "enron_scan_expected.csv")
    assert scan.windows["start"].cast(pa.date32()).equals(expected["start"])
    for name in ("order", "arcs", "max_count", "node"):
        assert scan.windows[name].to_pylist() == expected[name].to_pylist()
    for name in ("max_standardised", "score"):
        np.testing.assert_allclose(scan.windows[name], expected[name], atol=1e-6)
    (alarm,) = [row for row in scan.alarms.to_pylist() if 2 in row["orders"]]
    assert (str(alarm["start"].date()), alarm["node"], alarm["survives_shift"]) == ("2001-05-17", 89, False)
    assert scan.alarms["survives_shift"][0].as_py()


def test_enron_with_topics_and_no_origin(data):
    scan = weekly(data / "communications" / "enron_events.csv.gz", color="topic", directed=True)
    assert str(scan.windows["start"][0].as_py().date()) == "1998-11-09"
    assert 3 <= len(scan.alarms) <= 20
    top = scan.alarms.to_pylist()[0]
    assert (str(top["start"].date()), top["node"], top["survives_shift"]) == ("2001-08-20", 94, True)


def test_loops_and_repeats_are_dropped():
    source, target = np.transpose(
        [(0, 1), (0, 2), (1, 1), (1, 3), (2, 0), (2, 3), (3, 4), (3, 4), (5, 5)] * 7
    )
    events = read_events(rows(MONDAY + np.arange(7).repeat(9) * WEEK, source, target), time="time")
    log = Log(events, ScanSettings(Width.parse("7d"), history=2))
    arcs = log.arcs(log.windows, 0, 1)
    counts = neighbourhood_counts(6, arcs.tail, arcs.head, np.ones(len(arcs.tail)), False)
    assert counts[:, 1].tolist() == [2, 2, 2, 3, 1, 0]


def peaks_by_definition(log, weeks, people, history, directed, weight_of, only=None):
    topics = [{} for _ in range(weeks)]
    for time, *pair, topic in zip(
        log["time"].to_numpy(), *log.drop("time").to_pydict().values(), strict=True
    ):
        if pair[0] != pair[1]:
            topics[(time - MONDAY) // WEEK].setdefault(tuple(pair if directed else sorted(pair)), []).append(
                topic
            )
    counts = np.zeros((weeks, people, 3))
    for week, pairs in enumerate(topics):
        graph = nx.empty_graph(people, nx.DiGraph if directed else nx.Graph)
        for pair, names in pairs.items():
            topic = max(sorted(names), key=Counter(names).get)
            if only in (None, topic):
                graph.add_edge(*pair, weight=weight_of[topic])
        for v in graph:
            counts[week, v, 0] = sum(edge["weight"] for edge in graph[v].values())
            counts[week, v, 1:] = [nx.ego_graph(graph, v, k).size("weight") for k in (1, 2)]

    return standardised(counts, counts, history).max(axis=1)


def standardised(values, baseline, history):
    result = np.full(values.shape, np.nan)
    for t in range(history, len(values)):
        past = baseline[t - history : t]
        result[t] = (values[t] - past.mean(axis=0)) / np.maximum(past.std(axis=0, ddof=1), 1)
    return result


@settings(max_examples=6)
@given(st.integers(0, 1000), st.booleans(), st.integers(2, 4))
def test_scores_follow_the_definition(seed, directed, history):
    log = traffic([week for week in range(13) if week != 9], per_week=30, people=9, seed=seed)
    scan = weekly(log, color="topic", directed=directed, history=history, weights={"work": 4, "sport": 1})
    peaks = peaks_by_definition(log, 13, 9, history, directed, {"work": 1, "sport": 0.25})
    np.testing.assert_allclose(scan.windows["score"], standardised(peaks, peaks, history).ravel(), atol=1e-9)
    work, sport = (
        peaks_by_definition(log, 13, 9, history, directed, {c: 1}, only=c) for c in ("work", "sport")
    )
    assume(not any(scan.color_windows["surge"].to_pylist()))
    expected = standardised(sport, np.maximum(np.maximum(work, sport), 0), history)
    found = scan.color_windows.filter(pc.equal(scan.color_windows["color"], "sport"))
    np.testing.assert_allclose(found["score"], expected[weeks_of(found)[::3]].ravel(), atol=1e-9)


@pytest.mark.parametrize("directed", [False, True])
def test_a_meeting_raises_one_alarm_that_names_it(directed):
    log = joined(traffic(range(60)), meeting(50, GROUP, "fraud"))
    alarms = weekly(log, color="topic", directed=directed).alarms
    (alarm,) = alarms.filter(np.equal(weeks_of(alarms), 50)).to_pylist()
    assert alarm == alarms.to_pylist()[0]
    assert (sorted(alarm["nodes"]), alarm["colors"], alarm["survives_shift"]) == (GROUP, ["fraud"], True)


def test_a_change_of_topic_alone_raises_an_alarm():
    routine = [meeting(week, GROUP, "sport" if week == 50 else "work") for week in range(60)]
    log = joined(traffic(range(60)), *routine)
    assert 50 not in weeks_of(weekly(log).alarms)
    alarms = weekly(log, color="topic").alarms
    assert (weeks_of(alarms)[0], alarms["color"][0].as_py(), sorted(alarms["nodes"][0].as_py())) == (
        50,
        "sport",
        GROUP,
    )


def test_an_alarm_that_needs_its_exact_window_does_not_survive():
    def mailing(day, recipients):
        return rows(np.full(5, MONDAY + 50 * WEEK + int(day * 86400)), np.full(5, 200), np.array(recipients))

    routine = [meeting(week, range(4)) for week in range(60)]
    split = joined(*routine, mailing(0.5, range(210, 215)), mailing(6.5, range(215, 220)))
    assert weekly(split, threshold=7).alarms["survives_shift"].to_pylist() == [False]
    together = joined(*routine, mailing(3, range(210, 215)), mailing(4, range(215, 220)))
    assert weekly(together, threshold=7).alarms["survives_shift"].to_pylist() == [True]


def test_the_past_stays_as_the_log_grows():
    old = joined(traffic(range(44), people=12), traffic(range(45, 55), people=12), meeting(50, range(20, 30)))
    newcomers = traffic(range(55, 70), people=300, topics=("art", "work"))
    before, after = (weekly(log, color="topic") for log in (old, joined(newcomers, old)))
    last = before.windows["start"][-1]
    for name in ("windows", "color_windows", "alarms"):
        first, second = (getattr(scan, name) for scan in (before, after))
        assert first.filter(pc.less(first["start"], last)).equals(
            second.filter(pc.less(second["start"], last))
        )
    assert len(before.alarms)


def test_an_unfinished_window_raises_no_alarm_until_it_ends():
    log = joined(traffic(range(50)), meeting(50, GROUP))
    scan = weekly(log)
    assert scan.windows["complete"].to_pylist() == [True] * 150 + [False] * 3
    assert 50 not in weeks_of(scan.alarms)
    assert weeks_of(weekly(log, until=MONDAY + 51 * WEEK).alarms)[0] == 50


def test_since_keeps_the_windows_that_were_unfinished_before_it():
    log = joined(traffic(range(60)), meeting(45, GROUP), meeting(55, range(40, 60)))
    for days, weeks in ((45 * 7 + 6, {45, 55}), (46 * 7, {45, 55}), (46 * 7 + 1, {55}), (1000, set())):
        assert (
            set(weeks_of(weekly(log, since=MONDAY + days * 86400, threshold=2.5).alarms)) & {45, 55} == weeks
        )


@pytest.mark.parametrize("with_until", [False, True])
def test_nightly_runs_show_an_alarm_exactly_once(with_until):
    log = joined(traffic(range(51)), meeting(50, GROUP), meeting(51, [1, 2], day=2), traffic([52]))
    shown = []
    for day in range(50 * 7, 53 * 7):
        now, previous = (MONDAY + days * 86400 for days in (day, day - 1))
        so_far = log.filter(log["time"].to_numpy() < now)
        shown += weeks_of(weekly(so_far, since=previous, until=now if with_until else None).alarms)
    assert shown.count(50) == 1


def test_misdated_rows_change_nothing():
    log = joined(traffic(range(60)), meeting(50, GROUP))
    messy = joined(meeting(-2600, range(15)), log, meeting(4000, range(30)), meeting(-900, [1, 2]))
    assert weekly(messy).windows.equals(weekly(log).windows)
    assert weekly(messy).alarms.equals(weekly(log).alarms)


@pytest.mark.parametrize("gap", [1, 5, 10, 11, 19, 25, 200])
def test_traffic_after_a_gap_raises_no_alarm(gap):
    assert not len(weekly(traffic([*range(45), *range(45 + gap, 70 + gap)]), directed=True).alarms)


@pytest.mark.parametrize("trickle", [1, 5])
def test_the_end_of_a_quiet_start_raises_no_alarm(trickle):
    scan = weekly(joined(traffic(range(45), per_week=trickle), traffic(range(45, 90), per_week=300)))
    assert pc.max(scan.windows["score"]).as_py() > 10
    assert not len(scan.alarms)


def test_a_new_topic_that_everyone_uses_raises_no_alarm():
    log = joined(traffic(range(45), topics=("work",)), traffic(range(45, 60), topics=("work", "new")))
    assert 45 not in weeks_of(weekly(log, color="topic").alarms)


@pytest.mark.parametrize("seed", range(3))
def test_a_log_that_begins_to_record_topics_raises_no_alarm_in_them(seed):
    log = joined(traffic(range(45), 1500, 200, seed, ("",)), traffic(range(45, 65), 1500, 200, seed + 9))
    assert not len(weekly(log, color="topic").alarms)


def test_a_loose_group_on_a_new_topic_raises_an_alarm():
    group = meeting(50, range(14), "fraud")
    log = joined(traffic(range(60)), group.filter(np.random.default_rng(0).random(len(group)) < 0.3))
    scan = weekly(log, color="topic")
    assert not any(scan.color_windows["surge"].to_pylist())
    assert (weeks_of(scan.alarms)[0], scan.alarms["colors"][0].as_py()[0]) == (50, "fraud")


def test_rows_without_a_topic_count_as_traffic_only():
    log = joined(traffic(range(60)), meeting(50, GROUP, ""))
    scan = weekly(log, color="topic")
    assert (weeks_of(scan.alarms)[0], scan.alarms["color"][0].as_py()) == (50, None)
    assert set(scan.color_windows["color"].to_pylist()) == {"work", "sport"}


def test_a_short_log_is_told_what_would_work():
    log = traffic(range(30))
    with pytest.raises(
        InputError, match=r"29 complete windows.*--history 14.*--window 3d.*reaches 2021-10-18"
    ):
        weekly(log)
    for scan in (weekly(log, history=14), scan_events(log, window="3d"), weekly(traffic(range(42)))):
        assert scan.windows.filter(scan.windows["complete"])["score"].drop_null()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": 1}, "history must be"),
        ({"threshold": float("nan")}, "threshold must be"),
        ({"threshold": "5"}, "threshold must be"),
        ({"weights": [1, 2], "color": "topic"}, "must map each colour"),
        ({"origin": "2040-01-01"}, "no events from the origin on: its rows run from 2021-01-04"),
        ({"weights": {"wrok": 1}, "color": "topic"}, "did you mean 'work'"),
        ({"weights": {"work": -1}, "color": "topic"}, "not negative"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        weekly(traffic(range(50)), **options)


def test_rows_do_not_depend_on_the_range():
    table = joined(traffic(range(70)), meeting(45, GROUP), meeting(66, range(40, 60), "sport"))
    log = Log(read_events(table, time="time", color="topic"), ScanSettings(Width.parse("7d"), threshold=2))
    parts = [scan_tables(log, *bounds) for bounds in itertools.pairwise((0, 7, 45, 46, 69, 70))]
    for name, whole in scan_tables(log, 0, 70).items():
        assert len(whole)
        assert pa.concat_tables(part[name] for part in parts).equals(whole)


def test_memory_follows_the_events_not_windows_times_vertices():
    random, size, people = np.random.default_rng(0), 100_000, 100_000
    times = MONDAY.astype("M8[us]") + random.integers(0, 5000 * 3600 * 10**6, size)
    source, target = random.integers(0, people, (2, size), np.int32)
    events = Events(pa.array(np.arange(people)), source, target, np.zeros(size, np.int32), ("all",), times)
    weekly(traffic(range(50)))
    tracemalloc.start()
    scan = scan_events(events, window="1h")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(scan.windows) == 15_000
    assert peak < scan_memory(size, people)
