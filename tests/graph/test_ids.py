import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpert.errors import InputError
from graphpert.graph.ids import Numbering, id_array
from graphpert.graph.io import text_index
from graphpert.graph.nodes import find_nodes


@pytest.mark.parametrize("name", ["007", "+7", "-0", "0x7", "7.0", "1e3", " 7", "٧", str(2**63), "NA"])
def test_only_plain_integers_become_integers(name):
    assert id_array(["7", name]).to_pylist() == ["7", name]
    assert id_array(["7", "0", "-12", str(2**63 - 1)]).to_pylist() == [7, 0, -12, 2**63 - 1]


integers = st.integers(0, 50) | st.integers(-(2**63), 2**63 - 1)
words = st.text("ab\0😀", min_size=1, max_size=30)


@given(
    st.lists(st.lists(integers.map(str), max_size=40) | st.lists(words, max_size=40), min_size=1, max_size=8)
)
def test_numbering_is_the_rank_among_distinct_ids(batches):
    numbering = Numbering(2)
    for position, batch in enumerate(batches):
        numbering.add(position % 2, pa.array(["skipped", *batch])[1:])
    ids, columns = numbering.finish()
    distinct = {value for batch in batches for value in batch}
    assert list(map(str, ids.to_pylist())) == sorted(distinct, key=int if ids.type == pa.int64() else str)
    assert (ids.type == pa.int64()) == all(value[-1].isdigit() for value in distinct)
    for side, numbers in enumerate(columns):
        assert list(map(str, ids.take(numbers).to_pylist())) == [
            v for batch in batches[side::2] for v in batch
        ]


@pytest.mark.parametrize("equal_hashes", [False, True])
def test_the_text_index_grows_and_trusts_no_hash(monkeypatch, equal_hashes):
    if equal_hashes:
        monkeypatch.setattr(text_index, "_hashes", lambda text: np.full(len(text), 2**64 - 1, np.uint64))
    index, random = text_index.TextIndex(), np.random.default_rng(0)
    count = 60 if equal_hashes else 200_000
    batches = [pa.array(random.integers(0, count, count // 4)).cast(pa.string()) for _ in range(8)]
    numbers = np.concatenate([index.numbers(batch) for batch in batches])
    assert index.strings().take(numbers).equals(pa.concat_arrays(batches))
    assert len(index.strings().unique()) == len(index.strings())


@pytest.mark.parametrize("size", [0, 5000])
def test_typed_text_and_python_values_find_their_nodes(size):
    numbers = pa.array([-3, 7, 40, *range(100, 100 + size)])
    assert find_nodes(numbers, ["40", 7, np.int16(-3), 7.0]).tolist() == [2, 1, 0, 1]
    names = pa.array(["(0, 1)", "007", "7", "é", *(f"ü{n:05}" for n in range(size))])
    assert find_nodes(names, [7, "007", (np.int64(0), 1), "e\u0301"]).tolist() == [2, 1, 0, 3]
    for ids, unknown in ((numbers, "007"), (numbers, 8), (numbers, 2**70), (names, "07"), (names, "😀")):
        with pytest.raises(InputError, match=f"node '?{unknown}'? is not in the graph"):
            find_nodes(ids, [7, unknown])
