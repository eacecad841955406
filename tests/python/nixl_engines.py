"""Makes the NIXL calls of vLLM's NixlConnector or SGLang's NIXL back end, in their order and with their argument types.

Like them it imports only `nixl`, and its prefill and decode workers are spawned processes.
"""

import importlib
import importlib.util
import multiprocessing
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np

LAYERS, BLOCKS, BLOCK_BYTES = 4, 64, 1024
PREFILL_BLOCKS, DECODE_BLOCKS = np.array([5, 6, 7, 40, 2]), np.array([9, 8, 30, 31, 63])


def make_caches(filled):
    random = np.random.default_rng(0)
    return [random.integers(0, 256 if filled else 1, (BLOCKS, BLOCK_BYTES), np.uint8) for _ in range(LAYERS)]


def check_arrival(caches, columns=slice(None)):
    for got, sent in zip(caches, make_caches(filled=True), strict=True):
        expected = np.zeros_like(got)
        expected[DECODE_BLOCKS, columns] = sent[PREFILL_BLOCKS, columns]
        assert np.array_equal(got, expected)


def over_layers(blocks):
    return np.add.outer(np.arange(LAYERS) * BLOCKS, blocks).ravel()


def gather_notifs(agent, count):
    messages = []
    while len(messages) < count:
        messages += [message for each in agent.get_new_notifs().values() for message in each]
        time.sleep(0.001)
    return messages


def vllm_worker(caches):
    assert importlib.util.find_spec("nixl") is not None
    api = importlib.import_module("nixl._api")
    agent = api.nixl_agent(str(uuid.uuid4()), api.nixl_agent_config(num_threads=4, capture_telemetry=True))
    descs = agent.get_reg_descs([(cache.ctypes.data, cache.nbytes, 0, "") for cache in caches], "DRAM")
    agent.register_memory(descs, backends=["UCX"])
    bases = [cache.ctypes.data for cache in caches]
    return agent, descs, bases, vllm_prepare(agent, "NIXL_INIT_AGENT", bases)


def vllm_prepare(agent, name, bases):
    """The second half of each block, as for a peer with another tensor-parallel size."""
    half = BLOCK_BYTES // 2
    blocks = [(base + block * BLOCK_BYTES + half, half, 0) for base in bases for block in range(BLOCKS)]
    return agent.prep_xfer_dlist(name, agent.get_xfer_descs(blocks, "DRAM"))


def vllm_prefill(channel):
    caches = make_caches(filled=True)
    agent, descs, bases, local = vllm_worker(caches)
    channel.send((agent.get_agent_metadata(), bases))
    assert gather_notifs(agent, 3) == [b"HB:request-1", b"request-1:1", b"request-2:1"]
    agent.release_dlist_handle(local)
    agent.deregister_memory(descs)
    channel.send("freed")
    channel.recv()


def vllm_decode(channel):
    caches = make_caches(filled=False)
    agent, descs, _, local = vllm_worker(caches)

    def handshake():
        metadata, bases = channel.recv()
        name = agent.add_remote_agent(metadata)
        return name, vllm_prepare(agent, name, bases)

    def read(request):
        handle = agent.make_prepped_xfer(
            "READ", local, over_layers(DECODE_BLOCKS), remote, over_layers(PREFILL_BLOCKS), notif_msg=request
        )
        agent.transfer(handle)
        try:
            while agent.check_xfer_state(handle) == "PROC":
                assert agent.get_new_notifs() == {}
                time.sleep(0.005)
            return agent.get_xfer_telemetry(handle)
        finally:
            agent.release_xfer_handle(handle)

    with ThreadPoolExecutor(1) as handshakes:
        name, remote = handshakes.submit(handshake).result()
    agent.send_notif(name, notif_msg=b"HB:request-1")
    telemetry = read(b"request-1:1")
    bindings = importlib.import_module("nixl._bindings")
    assert isinstance(telemetry, bindings.nixlXferTelemetry)
    assert (telemetry.descCount, telemetry.totalBytes) == (20, 20 * BLOCK_BYTES // 2)
    assert telemetry.xferDuration >= telemetry.postDuration > 0
    check_arrival(caches, slice(BLOCK_BYTES // 2, None))
    agent.send_notif(name, notif_msg=b"request-2:1")  # A full hit in the prefix cache.

    assert channel.recv() == "freed"
    try:
        read(b"request-3:1")
    except bindings.nixlNotFoundError:
        channel.send("failed as it should")
    agent.release_dlist_handle(local)
    agent.release_dlist_handle(remote)
    agent.remove_remote_agent(name)
    agent.deregister_memory(descs)


def sglang_manager(caches, aux, threads):
    from nixl._api import nixl_agent, nixl_agent_config, nixl_thread_sync_t
    from nixl._bindings import nixlBackendError, nixlCancelledError, nixlRemoteDisconnectError  # noqa: F401

    config = nixl_agent_config(backends=[], num_threads=threads, sync_mode=nixl_thread_sync_t.NIXL_THREAD_SYNC_STRICT)
    agent = nixl_agent(str(uuid.uuid4()), config)
    agent.create_backend("UCX", {"num_threads": str(threads)})
    assert "UCX" in agent.get_plugin_list()
    assert agent.register_memory([(cache.ctypes.data, cache.nbytes, 0, "") for cache in caches], "DRAM")
    assert agent.register_memory([(aux.ctypes.data, aux.nbytes, 0, "")], "DRAM")
    return agent


def sglang_prefill(channel):
    caches, aux = make_caches(filled=True), np.array([0, 1234])
    agent = sglang_manager(caches, aux, threads=8)
    name, metadata, bases, aux_base = channel.recv()
    agent.add_remote_agent(metadata)

    def descriptors(addresses):
        addresses = np.add.outer(
            np.array(addresses, np.uint64), np.arange(BLOCKS, dtype=np.uint64) * BLOCK_BYTES
        ).ravel()
        return np.column_stack([addresses, np.full_like(addresses, BLOCK_BYTES), np.zeros_like(addresses)])

    here, there = descriptors([cache.ctypes.data for cache in caches]), descriptors(bases)
    local, remote = agent.prep_xfer_dlist("", here, "DRAM"), agent.prep_xfer_dlist(name, there, "DRAM")

    def prepared_chunk():
        sources, targets = (over_layers(blocks[:3]).astype(np.int32) for blocks in (PREFILL_BLOCKS, DECODE_BLOCKS))
        return agent.make_prepped_xfer("WRITE", local, sources, remote, targets, b"7_kv_0_0_0")

    def plain(sources, targets, notif):
        sides = agent.get_xfer_descs(sources, "DRAM"), agent.get_xfer_descs(targets, "DRAM")
        return agent.initialize_xfer("WRITE", *sides, name, notif)

    def transfer_worker(make):
        handle = make()
        assert handle
        assert agent.transfer(handle) != "ERR"
        while agent.check_xfer_state(handle) != "DONE":
            time.sleep(0)

    chunks = [
        prepared_chunk,
        lambda: plain(here[over_layers(PREFILL_BLOCKS[3:])], there[over_layers(DECODE_BLOCKS[3:])], b"7_kv_1_1_0"),
        lambda: plain([(aux.ctypes.data + 8, 8, 0)], [(aux_base, 8, 0)], b"7_aux"),
    ]
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(transfer_worker, chunks))


def sglang_decode(channel):
    caches, aux = make_caches(filled=False), np.array([0, 0])
    agent = sglang_manager(caches, aux, threads=0)
    channel.send((agent.name, agent.get_agent_metadata(), [cache.ctypes.data for cache in caches], aux.ctypes.data))
    assert sorted(gather_notifs(agent, 3)) == [b"7_aux", b"7_kv_0_0_0", b"7_kv_1_1_0"]
    check_arrival(caches)
    assert aux.tolist() == [1234, 0]


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    roles = {"vllm": (vllm_prefill, vllm_decode), "sglang": (sglang_prefill, sglang_decode)}[sys.argv[1]]
    workers = [
        context.Process(target=role, args=(end,), daemon=True) for role, end in zip(roles, context.Pipe(), strict=True)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(20)
    print([worker.exitcode for worker in workers])
