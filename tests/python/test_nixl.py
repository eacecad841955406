import gc
import pickle
import weakref

import numpy as np
import pytest

from baton import nixl
from baton.nixl._errors import nixlError
from baton.nixl._metadata import Metadata, Window


@pytest.fixture
def pair():
    return nixl.nixl_agent("initiator"), nixl.nixl_agent("target")


def finish(agent, handle, notif=b""):
    assert agent.transfer(handle, notif) == "PROC"
    while agent.check_xfer_state(handle) == "PROC":
        pass
    return agent.get_xfer_telemetry(handle)


def read(agent, into, source, name="target"):
    return finish(agent, agent.initialize_xfer("READ", agent.get_xfer_descs(into), agent.get_xfer_descs(source), name))


def introduce(initiator, target, local, remote):
    initiator.register_memory(local)
    descs = target.register_memory(remote)
    assert initiator.add_remote_agent(target.get_agent_metadata()) == b"target"
    return descs


@pytest.mark.parametrize("seed", range(20))
def test_addresses_find_their_bytes_among_overlapping_registrations(pair, seed):
    initiator, target = pair
    random = np.random.default_rng(seed)
    source, got = random.integers(0, 256, 4096, np.uint8), np.zeros(1 << 16, np.uint8)
    ranges = [sorted(random.choice(4097, 2, replace=False).tolist()) for _ in range(6)]
    introduce(initiator, target, got, [source[start:stop] for start, stop in ranges])

    inside = []
    for _ in range(30):
        first, length, stride = random.integers((0, 1, 0), (4096, 200, 300)).tolist()
        for start in (first + step * stride for step in range(random.integers(1, 5))):
            descs = initiator.get_xfer_descs([(source.ctypes.data + start, length, 0)], "DRAM")
            registered = any(low <= start and start + length <= high for low, high in ranges)
            assert initiator.check_remote_metadata("target", descs) == registered
            inside += [source[start : start + length]] * registered

    order = random.permutation(len(inside))
    edges = np.cumsum([0, *map(len, inside)])
    local = initiator.prep_xfer_dlist("", np.split(got, edges)[1:-1])
    remote = initiator.prep_xfer_dlist("target", inside)
    finish(initiator, initiator.make_prepped_xfer("READ", local, order, remote, order.tolist()))
    assert np.array_equal(got[: edges[-1]], np.concatenate(inside))


def test_allocated_memory_is_recognised_by_address_and_freed(pair):
    initiator, target = pair
    pool, got = target.allocate(1 << 21), np.zeros(1 << 20, np.uint8)
    pool[1 << 20 :] = 3
    initiator.register_memory(got)
    descs = target.register_memory([(pool.ctypes.data + got.nbytes, got.nbytes, 0, "")], "DRAM")
    initiator.add_remote_agent(target.get_agent_metadata())
    alive = weakref.ref(pool)
    del pool
    gc.collect()

    handle = initiator.initialize_xfer("READ", initiator.get_xfer_descs(got), descs.trim(), "target")
    assert finish(initiator, handle).path == "shm-mapped"
    assert (got == 3).all()
    target.deregister_memory(descs)
    del descs
    assert alive() is None
    with pytest.raises(nixl.nixlNotFoundError):
        finish(initiator, handle)


def test_partial_metadata_adds_and_whole_metadata_replaces(pair):
    initiator, target = pair
    first, second = target.register_memory(np.zeros(8)), target.register_memory(np.zeros(8))

    def known():
        return [initiator.check_remote_metadata("target", descs.trim()) for descs in (first, second)]

    initiator.add_remote_agent(target.get_partial_agent_metadata(first, True))
    assert known() == [True, False]
    initiator.add_remote_agent(target.get_partial_agent_metadata(second))
    assert known() == [True, True]
    target.deregister_memory(first)
    initiator.add_remote_agent(target.get_agent_metadata())
    assert known() == [False, True]


def test_requests_for_an_agent_that_restarted_never_reach_the_new_one(pair):
    initiator, target = pair
    got, old, new = np.zeros(8), np.ones(8), np.full(8, 2.0)
    introduce(initiator, target, got, old)
    stale = initiator.initialize_xfer("READ", initiator.get_xfer_descs(got), initiator.get_xfer_descs(old), "target")
    restarted = nixl.nixl_agent("target")
    introduce(initiator, restarted, got, new)
    with pytest.raises(nixl.nixlNotFoundError, match="restarted"):
        finish(initiator, stale)
    read(initiator, got, new)
    assert (got == 2).all()


def test_an_agent_reaches_itself(pair):
    agent, _ = pair
    got, source = np.zeros(8), np.ones(8)
    for _ in range(2):
        descs = agent.register_memory([got, source])
        source += 1
        read(agent, got, source, "initiator")
        assert np.array_equal(got, source)
        agent.deregister_memory(descs)


def test_a_request_is_posted_again_with_a_new_notification(pair):
    initiator, target = pair
    source, got = np.ones(8), np.zeros(8)
    introduce(initiator, target, source, got)
    sides = initiator.get_xfer_descs(source), initiator.get_xfer_descs(got)
    handle = initiator.initialize_xfer("WRITE", *sides, b"target", "first try")
    with pytest.raises(nixl.nixlNotPostedError):
        initiator.check_xfer_state(handle)
    finish(initiator, handle)
    finish(initiator, handle, b"second try")
    initiator.make_connection("target")
    assert not target.check_remote_xfer_done("initiator", b"try")
    assert target.check_remote_xfer_done("initiator", b"nd try", tag_is_prefix=False)
    assert target.update_notifs() == {"initiator": [b"first try"]}


def test_releasing_a_running_request_cancels_it(other):
    agent, got = nixl.nixl_agent("initiator"), np.zeros(1 << 20, np.uint8)
    local = agent.register_memory(got).trim()
    agent.add_remote_agent(
        Metadata("other", bytes(16), True, False, other.metadata, [Window(4096, got.size, 1, 0)]).encode()
    )
    agent.make_connection("other")
    handle = agent.initialize_xfer("READ", local, agent.get_xfer_descs([(4096, got.size, 0)], "DRAM"), "other")
    with other.stopped():
        agent.transfer(handle)
        with pytest.raises(nixl.nixlRepostActiveError):
            agent.transfer(handle)
        agent.release_xfer_handle(handle)
    agent.make_connection("other")
    assert not got.any()


def test_a_flood_of_notifications_arrives_whole(pair):
    initiator, target = pair
    initiator.add_remote_agent(target.get_agent_metadata())
    messages = [bytes([number]) * (1 << 16) for number in range(64)]
    for message in messages:
        initiator.send_notif("target", message)
    while len(target.update_notifs().get("initiator", [])) < len(messages):
        pass
    assert target.notifs == {"initiator": messages}


def test_mistakes_are_named(pair):
    initiator, target = pair
    here, there = np.zeros(64, np.uint8), np.zeros(64, np.uint8)
    introduce(initiator, target, here, there)
    local = initiator.prep_xfer_dlist("", [here[:8], here[8:24]])
    remote = initiator.prep_xfer_dlist("target", [there[:8], there[8:24]])
    address = here.ctypes.data

    def request(local_indices, remote_indices, sides=(local, remote)):
        return lambda: initiator.make_prepped_xfer("READ", sides[0], local_indices, sides[1], remote_indices)

    for call, error, reason in [
        (lambda: initiator.register_memory([(address, 8, 0, "")], "FILE"), nixl.nixlNotSupportedError, "FILE"),
        (lambda: initiator.prep_xfer_dlist("", np.array([[address, 8, 0]]), "OBJ"), nixl.nixlNotSupportedError, "OBJ"),
        (lambda: initiator.register_memory([(8, 8, 0, "")], "DRAM"), nixl.nixlInvalidParamError, "not host memory"),
        (lambda: initiator.register_memory([(address, 8, 0, "")]), nixl.nixlInvalidParamError, "mem_type"),
        (lambda: initiator.register_memory(b"constant"), nixl.nixlInvalidParamError, "read-only"),
        (lambda: initiator.register_memory(here, backends=["GDS"]), nixl.nixlNotFoundError, "GDS"),
        (lambda: initiator.create_backend("LIBFABRIC"), nixl.nixlNotFoundError, "BATON and UCX"),
        (lambda: initiator.prep_xfer_dlist("", [(address, 65, 0)], "DRAM"), nixl.nixlNotFoundError, "descriptor 0"),
        (
            lambda: initiator.prep_xfer_dlist("", [(address + 1, 2**64 - 1, 0)], "DRAM"),
            nixl.nixlNotFoundError,
            "not in",
        ),
        (lambda: initiator.prep_xfer_dlist("nobody", here), nixl.nixlNotFoundError, "add_remote_agent"),
        (lambda: initiator.deregister_memory(initiator.get_reg_descs(here[:8])), nixl.nixlNotFoundError, "8 bytes"),
        (lambda: initiator.add_remote_agent(initiator.get_agent_metadata()), nixl.nixlInvalidParamError, "name"),
        (request([0, 1], [1, 0]), nixl.nixlInvalidParamError, "position 0 differ in length"),
        (request([0, 0], [1]), nixl.nixlInvalidParamError, "2 local descriptors and 1 remote"),
        (request([2], [0]), nixl.nixlInvalidParamError, "block 2"),
        (request([0], [0], (remote, local)), nixl.nixlInvalidParamError, "local side"),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert initiator.get_xfer_descs(here[::2]) is None


def test_a_failed_registration_registers_nothing(pair):
    agent, memory = pair[0], np.zeros(8)
    with pytest.raises(nixl.nixlInvalidParamError):
        agent.register_memory([(memory.ctypes.data, 64, 0, ""), (8, 8, 0, "")], "DRAM")
    with pytest.raises(nixl.nixlNotFoundError):
        agent.prep_xfer_dlist("", memory)


def test_descriptor_lists_are_edited_and_serialized(pair):
    agent, rows = pair[0], np.array([[10, 1, 0], [20, 2, 0]])
    descs = agent.get_xfer_descs(rows, "DRAM")
    rows[:] = 0
    for address in (30, 40, 2**63):
        descs.append((address, 3, 0))
    descs.remDesc(descs.index((30, 3, 0)))
    descs[0] = (11, 1, 0)
    assert list(descs) == [(11, 1, 0), (20, 2, 0), (40, 3, 0), (2**63, 3, 0)]
    assert agent.deserialize_descs(agent.get_serialized_descs(descs)) == pickle.loads(pickle.dumps(descs)) == descs
    with pytest.raises(nixl.nixlMismatchError):
        agent.deserialize_descs(pickle.dumps(descs))


def test_damaged_bytes_raise_only_nixls_errors(pair):
    initiator, target = pair
    descs = target.register_memory([np.zeros(8), np.zeros(8)])
    # The engine's part names where to connect, so it is left out: damaged, it could name any address.
    metadata = Metadata.decode(target.get_agent_metadata())._replace(engine=b"").encode()
    random, refused = np.random.default_rng(0), 0
    for parse, whole in [(initiator.add_remote_agent, metadata), (initiator.deserialize_descs, descs.serialize())]:
        for _ in range(1000):
            data = bytearray(whole[: random.choice([len(whole), random.integers(1, len(whole))])])
            data[random.integers(len(data))] = random.choice([0, 255, random.integers(256)])
            try:
                parse(bytes(data))
            except nixlError:
                refused += 1
    assert 1000 < refused < 2000
