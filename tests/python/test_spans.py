import numpy as np
import pytest

import baton
from baton import errors

SIZE = 1 << 16


@pytest.fixture
def fetch(agent, owner):
    """The owner's bytes, its region's id, and a function that reads a span list of them."""
    data = np.random.default_rng(0).integers(0, 256, SIZE, np.uint8)
    region = owner.register_memory(data, "read")
    peer = agent.connect(owner.metadata())

    def read(spans):
        got = np.zeros(spans.nbytes, np.uint8)
        with agent.register_memory(got) as local:
            peer.read(local, spans).wait()
        return got

    return data, region.id, read


LAYOUTS = {
    "list": np.ndarray.tolist,
    "scalars": list,
    "int64": lambda array: array,
    "uint64": lambda array: array.astype(np.uint64),
    "int32": lambda array: array.astype(np.int32),
    "uint16": lambda array: array.astype(np.uint16),
    "fortran": np.asfortranarray,
    "backwards": lambda array: array[::-1].copy()[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_spans_and_indices_mean_the_same_in_every_layout(fetch, layout):
    data, region, read = fetch
    random = np.random.default_rng(1)
    rows = np.column_stack([np.full(200, region), random.integers(0, SIZE - 99, 200), random.integers(1, 99, 200)])
    pieces = [data[offset : offset + length] for _, offset, length in rows]
    assert np.array_equal(read(baton.SpanList(layout(rows))), np.concatenate(pieces))

    indices = random.integers(0, 200, 300)
    selected = baton.BlockTable.from_spans(layout(rows)).select(layout(indices))
    assert np.array_equal(read(selected), np.concatenate([pieces[i] for i in indices]))


@pytest.mark.parametrize("seed", range(10))
def test_a_strided_table_selects_what_numpy_slices(fetch, seed):
    data, region, read = fetch
    random = np.random.default_rng(seed)
    blocks, pieces, width = random.integers(1, 40, 3).tolist()
    start, stop = sorted(random.choice(width + 1, 2, replace=False).tolist())
    table = baton.BlockTable([baton.BlockRun(region, start, stop - start, blocks, pieces * width, pieces, width)])
    indices = random.integers(0, blocks, 25)
    expected = data[: blocks * pieces * width].reshape(blocks, pieces, width)[indices, :, start:stop]
    assert len(table) == blocks
    assert np.array_equal(read(table.select(indices)), expected.ravel())


@pytest.mark.parametrize(
    ("indices", "error", "reason"),
    [
        ([4], errors.OutOfRange, "block 4"),
        ([-1], errors.OutOfRange, "-1 is not between"),
        (np.array([-1], np.int32), errors.OutOfRange, "-1 is not between"),
        ([1 << 32], errors.OutOfRange, "4294967296"),
        (np.array([1 << 32]), errors.OutOfRange, "4294967296"),
        (np.zeros((2, 2), int), errors.InvalidArgument, "one dimension"),
        (np.array([1.0]), TypeError, "integers"),
        (np.array([True]), TypeError, "integers"),
        ([1.0], TypeError, "integer"),
    ],
)
def test_bad_indices_are_refused(indices, error, reason):
    with pytest.raises(error, match=reason):
        baton.BlockTable([baton.BlockRun(1, 0, 8, 4, 8)]).select(indices)


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([(1, 2)], "row 0 has 2 numbers"),
        (np.zeros((3, 2), int), r"shape \(n, 3\)"),
        (np.array([[(1 << 32) + 1, 0, 8]]), "too large for a region's id"),
        ([(1, -8, 8)], "-8 is not between"),
    ],
)
def test_bad_spans_are_refused(spans, reason):
    with pytest.raises(baton.Error, match=reason):
        baton.SpanList(spans)


def test_empty_lists_hold_no_bytes():
    assert baton.SpanList([]).nbytes == baton.SpanList(np.array([])).nbytes == 0
    assert baton.BlockTable([baton.BlockRun(1, 0, 8, 4, 8)]).select(np.array([])).nbytes == 0
