"""Made-up event logs."""

import itertools

import numpy as np
import pyarrow as pa

MONDAY = np.datetime64("2021-01-04", "s")
WEEK = np.timedelta64(7 * 86400, "s")


def rows(times, source, target, topic="work"):
    topic = np.broadcast_to(topic, len(times))
    return pa.table({"time": np.asarray(times, "M8[s]"), "source": source, "target": target, "topic": topic})


def traffic(weeks, per_week=120, people=100, seed=0, topics=("work", "sport")):
    """Random mail in each of these weeks, counted from MONDAY."""
    random = np.random.default_rng(seed)
    week = np.repeat(list(weeks), per_week)
    times = MONDAY + week * WEEK + random.integers(0, 7 * 86400, len(week))
    source, target = random.integers(0, people, (2, len(week)))
    return rows(times, source, target, random.choice(topics, len(week)))


def meeting(week, group, topic="work", day=3):
    """Everyone in the group writes to everyone else, on one day."""
    source, target = np.transpose(list(itertools.permutations(group, 2)))
    return rows(np.full(len(source), MONDAY + week * WEEK + int(day * 86400)), source, target, topic)


def joined(*tables):
    return pa.concat_tables(tables)


def weeks_of(table):
    return ((table["start"].to_numpy() - MONDAY) // WEEK).tolist()
