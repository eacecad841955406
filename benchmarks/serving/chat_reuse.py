"""How much of a conversation's earlier tokens is neither computed nor sent again, on two workers of each kind."""

from common import bench, launcher, model_file, print_row


def main() -> None:
    print_row("Routing", "Earlier tokens reused", "Median TTFT (ms)", header=True)
    for routing in ("prefix", "round-robin"):
        with launcher() as launch:
            server = launch.serve(model_file(), "--prefill=2", "--decode=2", "--kv-type=q8_0", f"--routing={routing}")
            shape = ["--dataset-name=multi-turn", "--turns=4", "--turn-input-len=48", "--turn-output-len=24"]
            results = bench(server.url, *shape, "--num-prompts=15", "--max-concurrency=3", "--seed=11")
        pairs = list(zip(results["cached_tokens"], results["earlier_tokens"], strict=True))
        reused = sum(min(pair) for pair in pairs) / sum(earlier for _, earlier in pairs)
        print_row(routing, f"{reused:.1%}", f"{results['median_ttft_ms']:.0f}")


if __name__ == "__main__":
    main()
