import json
import pty
import re
import resource
import socket
import subprocess
import sys
import time
import urllib.request
from html.parser import HTMLParser
from pathlib import Path

import pytest

from measure.mock_server import MockServer
from support.servers import PROGRAM
from support.tiny_models import VOCABULARY_SIZE, write_tiny_model

SMALL = "--no-test-input --random-input-len 12 --random-output-len 3"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def bench(words, *more, status=0, **options):
    done = subprocess.run(
        [PROGRAM, "bench", *words.split(), *more], capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    return done


def measure(server, words, *more, name="run.json", **options):
    port = getattr(server, "port", server)
    done = bench(f"{words} --port {port} --result-filename {name}", *more, **options)
    return json.loads(Path(name).read_text()), done.stdout


def test_takes_a_script_written_for_the_peers():
    with MockServer(ttft_s=0.03, gap_s=0.002) as server:
        done = bench(
            f"--backend openai --base-url http://127.0.0.1:{server.port}/v1 --model org/m --tokenizer t "
            "--trust-remote-code --dataset-name random --random-ids --random-input-len 20 --random-output-len 4 "
            "--random-prefix-len 5 --random-range-ratio 0 --num-prompts 99 --num-prompts 6 --request-rate 200 "
            "--burstiness 0.5 --max-concurrency 2 --seed 3 --ignore-eos --percentile-metrics ttft,e2el "
            "--metric-percentiles 50,99.9 --goodput ttft:60000 tpot:60000 --save-result "
            "--result-dir out --metadata tp=1"
        )
    assert done.stderr.count("note:") == 1
    assert float(re.search(r"^Median TTFT \(ms\): +(\S+)$", done.stdout, re.M)[1]) >= 30
    assert "P99.9 E2EL (ms):" in done.stdout
    assert "TPOT" not in done.stdout

    (path,) = Path("out").glob("openai-200.0qps-concurrency2-m-*.json")
    run = json.loads(path.read_text())
    expected = {"completed": 6, "total_input_tokens": 150, "total_output_tokens": 24, "model_id": "org/m", "tp": "1"}
    assert {key: run[key] for key in expected} == expected
    assert run["request_goodput"] == run["request_goodput:"] == pytest.approx(run["request_throughput"])
    assert run["max_concurrent_requests"] == 2
    assert (run["remote_prefills"], run["total_transferred_tokens"]) == (6, 150)
    assert [ttft + sum(gaps) for ttft, gaps in zip(run["ttfts"], run["itls"], strict=True)] == pytest.approx(
        run["e2els"]
    )

    warm_up, *measured = server.bodies
    assert len({tuple(body["prompt"][:5]) for body in measured}) == 1
    assert warm_up["prompt"][:5] != measured[0]["prompt"][:5]
    assert all(body["ignore_eos"] and body["temperature"] == 0 for body in measured)


def test_sends_on_time_without_waiting_for_answers():
    with MockServer(gather=5) as server:
        run, _ = measure(server, f"{SMALL} --num-prompts 5 --request-rate 50 --burstiness inf")
    due = [start - delay for start, delay in zip(run["start_times"], run["send_delays"], strict=True)]
    assert due == pytest.approx([0, 0.02, 0.04, 0.06, 0.08], abs=1e-5)
    assert "ignore_eos" not in server.bodies[0]


def test_opens_more_streams_than_the_soft_limit_of_descriptors():
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    with MockServer(gather=200) as server:
        run, _ = measure(server, f"{SMALL} --num-prompts 200", preexec_fn=lower_limit)
    assert run["completed"] == run["max_concurrent_requests"] == 200


def test_counts_and_shows_each_kind_of_failure():
    faults = [None, "refuse", "cut", "error", "hang", "refuse", "stall"]
    with MockServer(fault=faults.__getitem__) as server:
        run, text = measure(server, f"{SMALL} --num-prompts 7 --request-timeout 2 --goodput gap:400")
    assert (run["completed"], run["failed"], run["total_output_tokens"]) == (2, 5, 6)
    assert run["good_request_percent"] == pytest.approx(100 / 7)
    for cause in ("2 failed: HTTP 503: too busy", "ended before", "the worker died", "within 2 s"):
        assert cause in text


def test_fails_when_nothing_succeeds():
    with MockServer(fault=lambda n: "refuse") as server:
        assert "warm-up request failed: HTTP 503" in bench(f"--port {server.port}", status=1).stderr
        run, text = measure(server, f"{SMALL} --num-prompts 2", status=1)
    assert run["completed"] == 0
    assert "TTFT" not in text
    bench("report run.json")


def test_takes_the_key_from_a_flag_or_the_environment(monkeypatch):
    with MockServer(api_key="sesame") as server:
        words = f"{SMALL} --num-prompts 1 --port {server.port}"
        assert "HTTP 401: wrong key" in bench(words, status=1).stderr
        bench(f"{words} --api-key sesame")
        monkeypatch.setenv("OPENAI_API_KEY", "sesame")
        run, _ = measure(server, words)
    assert run["model_id"] == "mock"
    assert "sesame" not in json.dumps(run)


def test_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    with MockServer() as server, open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        words = f"bench {SMALL} --num-prompts 2 --port {server.port}".split()
        subprocess.run([PROGRAM, *words], stderr=terminal, stdout=subprocess.DEVNULL, check=True, timeout=60)
        assert b"] 1/2, 0 failed" in screen.read(1000)


def test_multi_turn_sends_real_answers_back_and_reports_reuse():
    words = "--dataset-name multi-turn --turns 3 --turn-input-len 8 --turn-output-len 2 --no-test-input"
    with MockServer(fault=lambda n: "refuse" if n == 3 else None) as server:
        run, _ = measure(server, f"{words} --num-prompts 2 --max-concurrency 1")
    assert [message["content"] for message in server.bodies[2]["messages"][1::2]] == [" r0 r0", " r1 r1"]
    assert run["earlier_tokens"][:3] == [0, 10, 20]
    assert run["earlier_tokens_cached_percent"] == pytest.approx(100 * 28 / 30)
    assert (run["local_prefills"], run["remote_prefills"], run["failed"]) == (1, 2, 3)
    assert len(server.bodies) == 4


def test_replays_a_trace_and_names_a_bad_row():
    trace = Path("trace.csv")
    trace.write_text("TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-01 00:00:00,100,8\n2024-01-01 00:00:10,60,4\n")
    words = f"--dataset-name azure --dataset-path {trace} --trace-speed 100 --trace-input-scale 0.1 --token-range 5 6"
    with MockServer() as server:
        run, _ = measure(server, words)
        trace.write_text(trace.read_text() + "2024-01-01 00:00:11,many,4\n")
        assert 'trace.csv:4: ContextTokens is "many"' in bench(f"{words} --port {server.port}", status=1).stderr
    assert (run["input_lens"], run["output_lens"], run["request_rate"]) == ([10, 6], [8, 4], 10)
    assert all(set(body["prompt"]) <= {5, 6} and body["ignore_eos"] for body in server.bodies)


@pytest.mark.parametrize(
    "words",
    ["--request-rate 0", "--burstiness nan", "--num-prompts 0", "--metric-percentiles 101", "--goodput ttfb:5",
     "--extra-body []", "--dataset-name sharegpt", "--endpoint v1", "--metadata x", "--random-range-ratio 1"],
)  # fmt: skip
def test_refuses_bad_options_by_name(words):
    with MockServer() as server:
        done = subprocess.run(
            [PROGRAM, "bench", f"--port={server.port}", *words.split()], capture_output=True, text=True
        )
    assert done.returncode > 0
    assert words.split()[0].strip("-") in done.stderr
    assert not server.bodies


def test_sweep_searches_with_fresh_prompts_and_suggests_a_ratio():
    # The first run loses 1 request of 10, the second 2, and the third none.
    with MockServer(gap_s=0.001, fault=lambda n: "refuse" if n in (0, 10, 11) else None) as server:
        sweep, text = measure(
            server, f"sweep {SMALL} --num-prompts 10 --request-rate 100 --precision 50 --goodput e2el:1e5"
        )
    assert [run["request_rate"] for run in sweep["runs"]] == pytest.approx([100, 200, 141.42], abs=0.01)
    assert "met the limits: 141.4 req/s\n" in text
    assert len({tuple(body["prompt"]) for body in server.bodies}) == len(server.bodies)
    seconds = 12 / sweep["prefill_tokens_per_second"], 3 / sweep["decode_tokens_per_second"]
    assert sweep["prefill_to_decode_ratio"] == pytest.approx(seconds[0] / seconds[1])


@pytest.mark.parametrize(
    ("changes", "words", "worse"),
    [
        ({"p99_itl_ms": 104, "output_throughput": 48, "std_itl_ms": 9}, "", []),
        ({"p99_itl_ms": 50, "output_throughput": 99}, "", []),
        ({"p99_itl_ms": 106, "output_throughput": 47, "failed": 1}, "", ["failed", "p99_itl_ms", "output_throughput"]),
        ({"p99_itl_ms": 106, "request_goodput:": 1}, "--tolerance 7%", ["request_goodput"]),
        ({"p99_itl_ms": 200}, "--metrics output_throughput", []),
    ],
)
def test_compare_fails_on_a_regression(changes, words, worse):
    run = {
        "completed": 9,
        "failed": 0,
        "p99_itl_ms": 100,
        "std_itl_ms": 1,
        "output_throughput": 50,
        "request_goodput:": 2,
    }
    Path("a.json").write_text(json.dumps(run))
    Path("b.json").write_text(json.dumps(run | changes))
    table = bench(f"compare a.json b.json {words}", status=1 if worse else 0).stdout
    assert [line.split()[0] for line in table.splitlines() if "REGRESSION" in line] == worse


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_report_draws_stalls_and_keeps_labels_as_text():
    label = '"><script>x</script><img src=x>&amp;'
    words = f"{SMALL} --num-prompts 4 --goodput gap:400"
    with MockServer(fault=lambda n: "stall" if n == 1 else None) as server:
        measure(server, f"sweep {words} --rates 50,100 --no-ratio", "--label", label, name="sweep.json")
        measure(server, f"{words} --request-rate 50", name="other.json")

    def stalls(page):
        return sum(
            at["d"].count("M") for tag, at in page.elements if at.get("class") == "stalled" and "h22" not in at["d"]
        )

    bench("report sweep.json other.json", "--title", label)
    page = Page("report.html")
    assert label in page.text
    assert "other" in page.text
    assert not [tag for tag, at in page.elements if tag == "script" or {"src", "href"} & at.keys()]
    assert not re.search(r"\b(nan|inf)\b", Path("report.html").read_text())
    assert stalls(page) == 1
    assert "75.00" in page.text
    bench("report sweep.json -o lax.html --goodput gap:60000")
    assert stalls(Page("lax.html")) == 0

    Path("bad.json").write_text(json.dumps(json.loads(Path("other.json").read_text()) | {"itls": []}))
    assert 'bad.json:1: "itls" is missing or wrong' in bench("report bad.json", status=1).stderr


@pytest.fixture
def llama_server(tmp_path):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    model = write_tiny_model(tmp_path / "tiny.gguf")
    words = f"-m {model} --host 127.0.0.1 --port {port} --offline -t 1 -c 2048 --log-disable".split()
    with subprocess.Popen([Path(sys.executable).with_name("llama-server"), *words]) as process:
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.05)
            yield port
        finally:
            process.kill()


def test_measures_llama_server(llama_server):
    words = "--dataset-name mixed --num-prompts 5 --document-input-len 200 --chat-output-len 6 --document-output-len 4"
    assert "see --vocab-size" in bench(f"{words} --port {llama_server}", status=1).stderr
    # llama-server fails an answer that is not UTF-8, as a random model's seldom is.
    letters = json.dumps({"logit_bias": [["a", 1000]]})
    run, _ = measure(llama_server, f"{words} --vocab-size {VOCABULARY_SIZE}", "--extra-body", letters)
    shapes = sorted(zip(run["kinds"], run["input_lens"], run["output_lens"], strict=True))
    assert shapes == [("chat", 32, 6)] * 4 + [("document", 200, 4)]
    assert [len(gaps) + 1 for gaps in run["itls"]] == run["output_lens"]
