import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.chatter.logs import read_moment
from graphpert.chatter.windows import DAY, Calendar, Width, cut, format_time
from graphpert.errors import InputError

DAILY = Calendar.anchored(Width(DAY))


def at_noon(days):
    return np.sort(np.array(list(days), np.int64)) * DAY + DAY // 2


def days_of(windows):
    return (windows.start // DAY).tolist()


@pytest.mark.parametrize(
    ("text", "spelled"),
    [("7d", "7d"), ("1w", "7d"), ("2 Weeks", "14d"), ("1.5h", "90min"), ("30m", "30min"), ("45s", "45s"),
     ("day", "1d"), ("1y", "12mo"), ("3 months", "3mo"), ("7D", "7d"), ("0.5s", "0.5s")],
)  # fmt: skip
def test_widths(text, spelled):
    assert str(Width.parse(text)) == spelled
    assert Width.parse(spelled) == Width.parse(text)


@pytest.mark.parametrize(
    "text", ["7", 7, "", "s7", "0d", "-1d", "1M", "5ms", "1.5mo", "7 parsecs", "999999y"]
)
def test_bad_widths(text):
    with pytest.raises(InputError, match="such as 30min"):
        Width.parse(text)


@pytest.mark.parametrize(
    ("width", "start"),
    [("7d", "2024-02-26"), ("1d", "2024-02-29"), ("6h", "2024-02-29 12:00"), ("1mo", "2024-02-01"),
     ("3mo", "2024-01-01")],
)  # fmt: skip
def test_default_windows_follow_the_calendar(width, start):
    windows = cut(np.array([read_moment("time", "2024-02-29 13:07")]), Calendar.anchored(Width.parse(width)))
    assert format_time(windows.start[0]) == start


@given(
    st.lists(st.integers(-2000 * DAY, 2000 * DAY), min_size=1, max_size=60),
    st.sampled_from(["36h", "30d", "1mo", "5mo"]),
    st.integers(-3000 * DAY, -2000 * DAY),
    st.sampled_from([0, 1 / 7, -1 / 7]),
)
def test_each_kept_row_lies_in_its_window(times, width, origin, shift):
    times = np.sort(times)
    windows = cut(times, Calendar(Width.parse(width), origin).shifted(shift), from_origin=True)
    kept, sizes = times[windows.first[0] : windows.first[-1]], np.diff(windows.first)
    assert len(kept) + windows.strays == len(times)
    assert (windows.start.repeat(sizes) <= kept).all()
    assert (kept < windows.end.repeat(sizes)).all()
    assert (windows.end[:-1] <= windows.start[1:]).all()


def test_short_lulls_stay_and_long_gaps_go():
    windows = cut(at_noon([*range(10), *range(20, 30), *range(41, 50)]), DAILY)
    assert days_of(windows) == [*range(30), *range(41, 50)]
    assert (windows.skipped, windows.strays) == (11, 0)


def test_scattered_strays_at_both_ends_go():
    strays = [*np.random.default_rng(0).integers(0, 9000, 200), 20_000, 20_000, 50_000]
    windows = cut(at_noon([*strays, *np.repeat(range(10_000, 10_050), 9)]), DAILY)
    assert days_of(windows) == list(range(10_000, 10_050))
    assert windows.strays == len(strays)
    assert windows.complete.tolist() == [True] * 49 + [False]


@pytest.mark.parametrize("wrong", [[*range(6000, 6050)], [*range(20_000, 20_050)], [20_000, 20_001] * 30])
def test_rows_under_a_wrong_year_go(wrong):
    windows = cut(at_noon([*wrong, *np.repeat(range(10_000, 10_050), 30)]), DAILY)
    assert days_of(windows) == list(range(10_000, 10_050))


def test_strays_less_than_a_gap_apart_add_no_windows():
    strays = [*range(9000, 9990, 25), *range(10_060, 11_000, 25)]
    windows = cut(at_noon([*strays, *np.repeat(range(10_000, 10_050), 30)]), DAILY)
    assert (days_of(windows), windows.strays) == (list(range(10_000, 10_050)), len(strays))
    assert not windows.complete[-1]


def test_a_log_of_every_third_window_keeps_its_seasons():
    days = [*range(1000, 1090, 3), *range(1200, 1290, 3)]
    windows = cut(at_noon([5, *days, 9000]), DAILY)
    assert (days_of(windows), windows.strays) == ([*range(1000, 1088), *range(1200, 1288)], 2)


def test_a_log_that_resumes_is_no_stray():
    assert days_of(cut(at_noon(np.repeat([*range(50), 90, 91], 9)), DAILY))[-3:] == [49, 90, 91]


def test_an_origin_keeps_a_short_lead_in_and_only_aligns_a_long_one():
    times = at_noon(range(1000, 1010))
    for origin, first in ((997, 997), (0, 1000), (1004, 1004)):
        assert days_of(cut(times, Calendar(Width(DAY), origin * DAY), from_origin=True))[0] == first


def test_until_completes_the_last_window():
    windows = cut(at_noon(range(10)), DAILY, until=8 * DAY)
    assert days_of(windows) == list(range(8))
    assert windows.complete.all()


def test_moments():
    expected = 1_706_659_200_000_000
    for value in (
        "2024-01-31",
        "20240131",
        "2024-01-31T01:00+01:00",
        np.datetime64("2024-01-31", "ns"),
        1706659200,
    ):
        assert read_moment("origin", value) == expected
    assert read_moment("origin", "2024-01-31 01:00", "Europe/Paris") == expected
    for value in ("31/01/2024", "2024", "9" * 20):
        with pytest.raises(InputError, match=r"origin .* is no date"):
            read_moment("origin", value)
