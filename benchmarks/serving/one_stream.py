"""Tokens a second on one stream, against llama-server with the same library, model, threads and cache.

The servers take turns, so drift hits all alike. The clock runs from the first chunk of an answer to its last token.
"""

import argparse
import statistics
import time
from typing import Any

from common import launcher, llama_server, model_file, print_row

from support.servers import read_events

TOKENS = 48
# OpenMP's threads spin for 0.2 s after their work, and would take cores from the other server.
PAUSE_SECONDS = 0.3
QUESTION = "Describe the twenty largest cities of Europe as a JSON list, with the name and population of each."
CITY = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "population": {"type": "integer"}},
    "required": ["name", "population"],
    "additionalProperties": False,
}
SCHEMA = {"name": "cities", "schema": {"type": "array", "items": CITY, "minItems": 20}}
# llama-server turns top_k and min_p on unless it is told otherwise.
COMMON = {"messages": [{"role": "user", "content": QUESTION}], "max_tokens": TOKENS, "top_k": 0, "min_p": 0}
CASES: dict[str, dict[str, Any]] = {
    "Greedy": {"temperature": 0, "ignore_eos": True},
    "Top-p 0.9": {"temperature": 1, "top_p": 0.9, "ignore_eos": True},
    "JSON schema": {"temperature": 0, "response_format": {"type": "json_schema", "json_schema": SCHEMA}},
}


def tokens_per_second(server: Any, options: dict[str, Any], seed: int) -> float:
    time.sleep(PAUSE_SECONDS)
    body = {**COMMON, **options, "seed": seed, "stream": True, "stream_options": {"include_usage": True}}
    events = [(time.perf_counter(), event) for event in read_events(server.send("/v1/chat/completions", body))]
    assert events[-1][1]["usage"]["completion_tokens"] == TOKENS, events[-1]
    times = [when for when, event in events if event["choices"]]
    return (TOKENS - 1) / (times[-1] - times[0])


def compare(model: str, threads: int, kv_type: str, rounds: int) -> None:
    flags = ["--port=0", f"--threads={threads}", f"--kv-type={kv_type}", "--ctx-size=2048"]
    their_flags = f"-t {threads} -c 2048 -np 1 -fa on -ctk {kv_type} -ctv {kv_type}"
    with launcher() as launch, llama_server(model, their_flags) as theirs:
        ours = launch.start("serve", model, *flags).wait_until_listening()
        for server in (ours, theirs):
            tokens_per_second(server, CASES["JSON schema"], 0)
        for name, options in CASES.items():
            rates: dict[Any, list[float]] = {ours: [], theirs: []}
            for turn in range(rounds):
                for server in (theirs, ours) if turn % 2 else (ours, theirs):
                    rates[server].append(tokens_per_second(server, options, turn))
            ratios = [mine / other for mine, other in zip(rates[ours], rates[theirs], strict=True)]
            medians = [f"{statistics.median(rates[server]):.1f}" for server in (ours, theirs)]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print_row(name, threads, *medians, f"{statistics.median(ratios):.2f}", spread)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a GGUF file; the default model if left out")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--kv-type", default="q8_0")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    model = arguments.model or model_file()
    columns = "Baton (tokens/s)", "llama-server (tokens/s)", "Median ratio", "Range of ratios"
    print_row("Sampling", "Threads", *columns, header=True)
    for threads in arguments.threads:
        compare(model, threads, arguments.kv_type, arguments.rounds)


if __name__ == "__main__":
    main()
