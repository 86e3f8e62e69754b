"""What people call their columns."""

import re
from collections.abc import Sequence
from itertools import product

WEIGHT = ("weight", "weights", "edgeweight", "linkweight", "wt", "w")
COLOR = ("color", "colour", "edgecolor", "edgecolour")
TIME = ("time", "timestamp", "datetime", "date", "ts", "unixts")
NODE = (
    *("node", "nodeid", "nodes", "vertex", "vertexid", "id", "name", "nodename"),
    *("bus", "busid", "busi", "sensor", "sensorid", "seed", "seeds", "seednode"),
)
LABEL = ("label", "labels", "class", "community", "cluster", "group", "block", "gt", "category", "value")
AXES = (  # the names of x and y pair up
    ("x", "xcoord", "xpos", "posx", "xcoordinate", "easting", "lon", "long", "lng", "longitude"),
    ("y", "ycoord", "ypos", "posy", "ycoordinate", "northing", "lat", "lat", "lat", "latitude"),
    ("z", "zcoord", "zpos", "posz", "zcoordinate"),
)
ROLES = {  # what nodes are, or are to each other
    *("person", "user", "member", "author", "actor", "employee", "customer", "account", "student", "player"),
    *("friend", "follower", "followee", "followed", "partner", "contact", "neighbor", "neighbour", "peer"),
    *("coauthor", "colleague", "manager", "supplier", "buyer", "seller", "item", "product", "paper"),
    *("gene", "protein", "interactor", "bait", "prey", "predator", "city", "station", "site", "airport"),
}
ROW_NUMBER = ("", "unnamed0", "index", "indexlevel0", "id", "edgeid", "row", "no", "key")

SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")

CHOOSE_NODE = "Call it node, or name it with the file's node option"
CHOOSE_COLUMNS = "the file's columns option"

_ENDS = (
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg")),
    *(("source", "destination"), ("source", "dest"), ("origin", "destination"), ("orig", "dest")),
    *(("origin", "dest"), ("sender", "receiver"), ("sender", "recipient"), ("caller", "callee")),
    *(("tail", "head"), ("parent", "child"), ("init", "term"), ("citing", "cited"), ("ego", "alter")),
)
# These also mark dates, coordinates and much else, so they count only where none of the above is found.
_LOOSE_ENDS = (("start", "end"), ("f", "t"), ("u", "v"), ("i", "j"), ("a", "b"), ("1", "2"), ("0", "1"))
_NODE_WORDS = {"", "id", "node", "nodeid", "bus", "busid", "vertex"}
_OTHER_WORDS = {*TIME, *AXES[0], *AXES[1], "year", "port", "kv"}

KNOWN = {*WEIGHT, *COLOR, *TIME, *NODE, *LABEL, *AXES[0], *AXES[1], *(end for pair in _ENDS for end in pair)}


def simplify(name: str) -> str:
    """`name` without case, punctuation or a unit in brackets."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]$|[\W_]", "", name.casefold())


def end_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    """The likeliest pairs of columns for an edge's two ends, such as from_bus and to_bus."""
    position = {simplify(name): column for column, name in reversed(list(enumerate(names)))}
    found: dict[tuple[int, int], tuple[bool, bool, bool]] = {}
    for (first, second), name in product(_ENDS + _LOOSE_ENDS, position):
        for stem, partner in (
            (name.removeprefix(first), second + name.removeprefix(first)),
            (name.removesuffix(first), name.removesuffix(first) + second),
        ):
            if stem != name and partner in position and stem not in _OTHER_WORDS and not name.isdigit():
                loose = (first, second) in _LOOSE_ENDS
                rank = (stem not in _NODE_WORDS, loose, stem != "")
                found.setdefault((position[name], position[partner]), rank)
    return [pair for pair, rank in found.items() if rank == min(found.values())]
