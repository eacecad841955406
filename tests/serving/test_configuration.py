"""Clusters from configuration files."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.answers import assert_identical, prompt
from support.servers import PROGRAM, eventually, free_port

MANUAL = (Path(__file__).parents[2] / "docs/configuration.md").read_text()

CLUSTER = """\
hostname: 127.0.0.1
port: {router}
model: {model}
backend: pytorch
threads: 1
max_batch_size: 4
max_num_tokens: 64
cuda_graph_config: null
conditional_disagg_config:
  max_local_prefill_length: 40
x-cache: &cache
  enable_block_reuse: False
  free_gpu_memory_fraction: 0.3
context_servers:
  num_instances: 2
  router: {{type: round_robin}}
  max_seq_len: 1024
  kv_cache_config: {{<<: *cache, max_tokens: 1500}}
  cache_transceiver_config:
    backend: DEFAULT
    max_tokens_in_buffer: 4096
    kv_transfer_timeout_ms: 30000
  urls: ["127.0.0.1:{first}", "127.0.0.1:{second}"]
generation_servers:
  router:
    type: kv_cache_aware
  max_batch_size: 512
  max_seq_len: 1024
  kv_cache_config: *cache
  urls:
    - 127.0.0.1:{third}
"""


@pytest.fixture
def write(tmp_path):
    def file(text):
        path = tmp_path / "cluster.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return file


@pytest.fixture
def cluster(tiny):
    """The text of a file, and its ports."""
    ports = {name: free_port() for name in ("router", "first", "second", "third")}
    return CLUSTER.format(model=tiny(), **ports), ports


def addresses(server):
    return {int(worker["url"].rpartition(":")[2]): worker["role"] for worker in server.workers()}


def roles_of(ports):
    return {ports["first"]: "prefill", ports["second"]: "prefill", ports["third"]: "decode"}


def flags_of(pid):
    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return dict(word.split("=", 1) for word in words if "=" in word)


def test_a_file_describes_a_cluster(launch, tiny, write, cluster):
    text, ports = cluster
    server = launch.start("serve", "-c", write(text)).wait_until_listening()
    assert server.port == ports["router"]
    assert addresses(server) == roles_of(ports)
    assert [w["kv_tokens"] for w in server.workers("prefill") + server.workers("decode")] == [1500, 1500, 2048]
    reader, writer = (flags_of(server.workers(role)[0]["pid"]) for role in ("prefill", "decode"))
    assert (reader["--parallel"], reader["--handoff-timeout"], writer["--parallel"]) == ("4", "30", "255")
    assert (reader["--handoff-buffer-tokens"], reader["--chunk-tokens"]) == ("4096", "64")

    [ignored] = re.findall("are ignored: (.*)", server.output)
    assert ignored == "backend, kv_cache_config.free_gpu_memory_fraction"
    assert "cluster.yaml:27: generation_servers.max_batch_size: lowered to 255" in server.output

    assert [server.complete(prompt(length))["baton"]["prefill"] for length in (40, 41)] == ["local", "remote"]
    whole = launch.lone_worker(tiny(), "--no-prefix-cache")
    assert_identical(server.complete(prompt(700)), whole.complete(prompt(700)))


def test_each_role_has_its_own_routing(launch, tiny, write):
    file = write("local_prefill: never\ncontext_servers: {num_instances: 2, router: {type: round_robin}}")
    for flags, readers in (((), 2), (("--routing=prefix",), 1)):
        server = launch.serve(tiny(), "-c", file, *flags)
        for length in (1500, 1510):
            server.complete(prompt(1510)[:length])
        server.wait_until_idle()
        assert sum(worker["kv_tokens_cached"] > 0 for worker in server.workers("prefill")) == readers


def test_flags_override_the_file(launch, tiny, write, cluster):
    text, ports = cluster
    file = write(text.replace(str(tiny()), "/no/such.gguf"))
    server = launch.serve(tiny(), "-c", file, "--prefill=1", "--kv-tokens=1100", "--local-prefill=never")
    assert server.port != ports["router"]
    assert addresses(server) == {ports["first"]: "prefill", ports["third"]: "decode"}
    assert [worker["kv_tokens"] for worker in server.workers()] == [1100, 1100]
    assert server.complete(prompt(5))["baton"]["prefill"] == "remote"


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_a_worker_takes_its_role_and_address_from_its_rank(launch, write, cluster, rank, size):
    text, ports = cluster
    file = write(text)
    workers = [launch.start("worker", "-c", file, env={rank: str(index), size: "3"}) for index in range(3)]
    router = launch.start("router", "-c", file).wait_until_listening()
    assert [worker.wait_until_listening().port for worker in workers] == list(roles_of(ports))
    eventually(lambda: addresses(router) == roles_of(ports) and router.call("/cluster_info")["is_ready"])
    assert router.complete(prompt(100))["baton"]["transferred_tokens"] == 99
    assert ["are ignored" in worker.output for worker in workers] == [True, False, False]
    assert "2 ranks" in launch.start("worker", "-c", file, env={rank: "0", size: "2"}).failure()


def test_a_worker_without_a_rank_needs_a_role(launch, write, cluster):
    text, ports = cluster
    assert "--role" in launch.start("worker", "-c", write(text)).failure()
    router = launch.start("router", "-c", write(text)).wait_until_listening()
    launch.start("worker", "-c", write(text), "--role=decode")
    eventually(lambda: addresses(router) == {ports["third"]: "decode"})


def test_a_router_calls_the_workers_that_its_file_lists(launch, tiny, write, cluster):
    text, ports = cluster
    router = launch.start("router", "-c", write(text)).wait_until_listening()
    worker = launch.start("worker", tiny(), "--role=decode", f"--port={ports['third']}", "--threads=1")
    router.wait_for_workers(worker)
    router.complete(prompt(5))


def test_a_worker_that_the_file_does_not_list_joins_its_router(launch, write, cluster):
    router = launch.start("router", "-c", write(cluster[0])).wait_until_listening()
    router.wait_for_workers(launch.start("worker", "-c", write(cluster[0]), "--role=decode", "--port=0"))


def test_a_file_with_no_sections_describes_one_worker(launch, tiny, write):
    file = write(f"model: {tiny()}\nport: 0\napi_key: hush\nmax_seq_len: 300\nflash_attn: no\nrouter: {{type: load}}")
    worker = launch.start("worker", "-c", file).wait_until_listening()
    worker.call("/v1/models", status=401)
    worker.api_key = "hush"
    assert worker.call("/v1/models")["data"][0]["max_model_len"] == 300
    assert "hush" not in str(flags_of(worker.process.pid))


@pytest.mark.parametrize("command", ["serve", "router", "worker"])
def test_a_file_does_not_open_the_api_without_a_key(launch, tiny, write, command):
    file = write(f"hostname: 0.0.0.0\nport: 0\nmodel: {tiny()}\nno_api_key: false")
    assert "--api-key" in launch.start(command, "-c", file).failure()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# Caf\xe9\n---\n{text}...\n---\n".encode("latin-1"),
        lambda text: json.dumps({"port": text.split()[1], "api_key": "hush"}, indent="\t"),
    ],
)
def test_files_as_editors_save_them(launch, write, save):
    port = free_port()
    router = launch.start("router", "-c", write(save(f"port: {port}  \napi_key: 'hush' # Ours\n")))
    router.wait_until_listening().api_key = "hush"
    assert (router.port, router.workers()) == (port, [])


LAUGHS = "x-0: &0 [a, a]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(9))

REFUSALS = {
    "port: 0\nmax_bacth_size: 4": ":2: max_bacth_size: no such key; did you mean max_batch_size?",
    "context_server:\n  num_instances: 1": ":1: context_server: no such key; did you mean context_servers?",
    "context_servers:\n  kv_cache_confg: {}": "_servers.kv_cache_confg: no such key; did you mean kv_cache_config?",
    "kv_transfer_timeout_ms: 5": "did you mean cache_transceiver_config.kv_transfer_timeout_ms?",
    "ctx_size: 5": "did you mean max_seq_len?",
    "router.type: load": ":1: router.type: put each part on its own line",
    "speculative_config: {max_draft_len: 2}": ":1: speculative_config: not supported",
    "cache_transceiver_config: {transfer_dtype: FP8}": ":1: cache_transceiver_config.transfer_dtype: not supported",
    "disagg_cluster: {cluster_uri: 'http://localhost:1'}": ":1: disagg_cluster.cluster_uri: only etcd://",
    "workers: [localhost:1, localhost]": ':1: workers: --workers: "localhost" is not HOST:PORT',
    "context_parallel_size: 2": ":1: context_parallel_size: not supported",
    "cache_transceiver_config:\n  backend: MPI": ":2: cache_transceiver_config.backend: --backend: mpi not in",
    "kv_cache_config: {dtype: fp8}": ":1: kv_cache_config.dtype: --kv-type: fp8 not in",
    "kv_cache_config: {enable_block_reuse: maybe}": "neither true nor false",
    "gap_budget: 12,5": ":1: gap_budget: --gap-budget: write a number without commas",
    "port: 70000": ":1: port: ",
    "port: [1, 2]": ":1: port: this takes one value",
    "hostname: “localhost”": ":1: hostname: ",
    'served_name: "a\\0b"': "control character",
    "port: 1\nport: 2": ":2: port is given twice",
    "context_servers:\nnum_instances: 2": ":2: num_instances: this belongs, indented, under",
    "context_servers:\n  port: 2": ":2: context_servers.port: this belongs at the top level",
    "context_servers: {num_instances: 2, urls: ['localhost:1']}": "num_instances: this is 2, and urls lists 1",
    "context_servers: {num_instances: -1}": "not a whole number",
    "context_servers: {urls: [localhost]}": 'context_servers.urls: "localhost" is not HOST:PORT',
    "context_servers: {urls: ['localhost:1', 'localhost:1']}": "listed twice",
    "context_servers: {model: a}\ngeneration_servers: {model: b}": ":2: generation_servers.model: the file has already",
    "context_servers:\n\tnum_instances: 2": "tabs",
    "port: 1\rthreads: 1": "CR alone",
    "port: 1\nthreads:\xa01\ngap_budget: 1": "no-break spaces",
    "```yaml\nport: 1\n```": "Markdown",
    "port: 1\n---\nport: 2": ":2: a second document",
    "# Nothing\n": ":1: there are no settings",
    "x-a: &a [*a]": ":1: an alias is inside",
    "x-a: " + "[" * 20_000: "nested more than 16 deep",
    LAUGHS: "over 10000 values",
    ",": ":1: no value can begin here",
    "model: " + "m" * 5000: ":1: a value is over 4096 bytes",
    "#" * 300_000: "over 256 KiB",
}


def refusal(launch, file):
    """With a folder for its key, a router that accepts the file ends before it listens."""
    return launch.start("router", "-c", file, f"--cluster-key-file={file.parent}").failure()


def test_mistakes_are_refused_with_their_line_and_key(launch, write):
    for text, cause in REFUSALS.items():
        message = refusal(launch, write(text))
        assert "cluster.yaml" in message
        assert cause in message
    assert "No such file" in refusal(launch, write("").with_name("missing.yaml"))


def test_serve_refuses_what_this_machine_cannot_do(launch, tiny, write):
    for text, cause in {
        "context_servers: {tensor_parallel_size: 2}": ":1: context_servers.tensor_parallel_size: a worker would span 2",
        "generation_servers: {num_instances: 0}": "generation_servers.num_instances",
    }.items():
        assert cause in launch.start("serve", tiny(), "--port=0", "-c", write(text)).failure()


def test_damaged_files_never_crash_it(launch, write, cluster):
    chance = random.Random(5)
    for _ in range(60):
        text = bytearray(cluster[0].encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text[at : at + chance.randint(0, 8)] = chance.choices(b"[]{}:,&*!|>?-'\"\\# \t\n\0\xff<%", k=2)
        assert refusal(launch, write(bytes(text)))


def test_the_manual_agrees_with_the_flags():
    usage = " ".join(subprocess.check_output([PROGRAM, "serve", "--help"], text=True).split())
    keys = re.findall(r"In a file: (\S+)", usage)
    assert "max_seq_len" in keys
    assert [key for key in keys if f"| `{key}` |" not in MANUAL] == []
