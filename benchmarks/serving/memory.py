"""The resident memory of a worker, against llama-server with the same model, cache and slots, and of a router.

Child processes count. Weights and KV cache are the same size on both sides, and neither keeps finished prompts.
"""

import argparse
import os
from typing import Any

from common import bench, launcher, llama_server, model_file, print_row
from resident import resident_mib
from sizes.endpoints import their_chat
from sizes.inputs import LARGE_VOCABULARY, PLAIN_ANSWERS, chat, response_format, tiny_model

STREAMS = 8
KV_TOKENS = 4096


def give_chats(server: Any) -> None:
    shape = ["--backend=openai-chat", "--random-input-len=32", "--random-output-len=8", *PLAIN_ANSWERS]
    bench(server.url, *shape, f"--num-prompts={STREAMS}")


def give_schema(server: Any) -> None:
    body = {"messages": chat(10), "max_tokens": 8, "response_format": response_format(10)}
    server.call("/v1/chat/completions", body)


def compare(name: str, model: object) -> None:
    flags = [f"--parallel={STREAMS}", f"--kv-tokens={KV_TOKENS}", "--no-prefix-cache", "--device=cpu"]
    # Its steps are as long as Baton's, which keeps its buffers as small.
    their_flags = f"-t 1 -c {KV_TOKENS} -np {STREAMS} -kvu -fa on -b 64 -ub 64 --cache-ram 0 --device none"
    with launcher() as launch, llama_server(model, their_flags) as theirs:
        lone = launch.lone_worker(model, *flags)
        router = launch.router("--local-prefill=never")
        workers = [launch.joined(router, model, role, *flags) for role in ("prefill", "decode")]

        def report(stage: str) -> None:
            sizes = [resident_mib(node.process.pid) for node in (theirs, lone, *workers, router)]
            above = [f"{size - sizes[0]:+.0f}" for size in sizes[1:-1]]
            print_row(f"{name}, {stage}", f"{sizes[0]:.0f}", *above, f"{sizes[-1]:.0f}")

        for stage, give in (("chats", give_chats), ("then a schema", give_schema)):
            for server in (theirs, lone, router):
                give(server)
            report(stage)
        long_chat = {"messages": chat(100_000)}
        their_chat(theirs, long_chat)()
        for server in (lone, router):
            server.call("/tokenize", long_chat)
        report("then a chat of 100,000 tokenised")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    # Baton sets this for itself. With more, MKL keeps buffers for each.
    os.environ["MKL_NUM_THREADS"] = "1"
    print_row("MiB", "llama-server", "Lone worker", "Prefill", "Decode", "Router", header=True)
    compare("SmolLM2", model_file())
    compare(f"{LARGE_VOCABULARY:,} tokens", tiny_model(LARGE_VOCABULARY))


if __name__ == "__main__":
    main()
