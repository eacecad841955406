"""Draws a few chats that stream while one long document arrives, on llama-server and on Baton with the same cores.

Both have a q8_0 cache, and otherwise their defaults.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from common import bench, launcher, llama_server, model_file

CHATS, CHAT_TOKENS, DOCUMENT_TOKENS = 3, 400, 1024
# Milliseconds from the start, tokens in, and tokens out.
REQUESTS = [*((300 * n, 32, CHAT_TOKENS) for n in range(CHATS)), (2000, DOCUMENT_TOKENS, 32)]
STALL_SECONDS = 0.25

WIDTH, LEFT, RIGHT, ROW, BAR = 760, 92, 24, 20, 14
PANEL = ROW * (len(REQUESTS) + 2)
# The picture has a ground of its own, since a page's theme need not be the system's.
STYLE = """
text { font: 12px sans-serif; fill: #1f2328 } .title { font-weight: bold; font-size: 13px } .white { fill: #fff }
.ground { fill: #f6f8fa } .grid { stroke: #d1d9e0 }
.waiting { fill: #c8d1da } .streaming { fill: #2f7ed8 } .stalled { fill: #cf222e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #151b23 } .grid { stroke: #3d444d } .waiting { fill: #3d444d }
}
"""

type Run = dict[str, Any]


def measure(url: str) -> Run:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as trace:
        for n, (at, prompt, answer) in enumerate(REQUESTS):
            blocks = list(range(100 * n, 100 * n + -(-prompt // 512)))
            row = {"timestamp": at, "input_length": prompt, "output_length": answer, "hash_ids": blocks}
            print(json.dumps(row), file=trace, flush=True)
        run = bench(url, "--dataset-name=mooncake", f"--dataset-path={trace.name}")
    assert run["output_lens"] == [answer for *_, answer in REQUESTS], run["errors"]
    return run


def stretches(start: float, ttft: float, gaps: list[float]) -> Iterator[tuple[str, float, float]]:
    """What a request was doing, from when until when."""
    times = list(accumulate(gaps, initial=start + ttft))
    yield "waiting", start, times[0]
    yield "streaming", times[0], times[-1]
    yield from (("stalled", *ends) for ends in pairwise(times) if ends[1] - ends[0] > STALL_SECONDS)


def longest_gap(run: Run) -> str:
    seconds = max(max(gaps) for gaps in run["itls"][:CHATS])
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{words}</text>'


def bar(kind: str, x: float, y: float, width: float) -> str:
    return f'<rect class="{kind}" x="{x:.1f}" y="{y}" width="{width:.1f}" height="{BAR}"/>'


def draw(runs: dict[str, Run]) -> Iterator[str]:
    seconds = int(max(run["duration"] for run in runs.values())) + 1
    scale = (WIDTH - LEFT - RIGHT) / seconds
    bottom = len(runs) * PANEL
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 3 * ROW}">'
    yield f"<style>{STYLE}</style>"
    yield f'<rect class="ground" width="{WIDTH}" height="{bottom + 3 * ROW}" rx="6"/>'
    ticks = range(0, seconds + 1, 2)
    for top, (title, run) in zip(range(ROW + 4, bottom, PANEL), runs.items(), strict=True):
        yield text(16, top, f"{title}: the chats' longest gap is {longest_gap(run)}", "title")
        for tick in ticks:
            yield f'<path class="grid" d="M{LEFT + tick * scale:.0f} {top + 7}v{ROW * len(REQUESTS)}"/>'
        for n, request in enumerate(zip(run["start_times"], run["ttfts"], run["itls"], strict=True)):
            y = top + 10 + n * ROW
            yield text(16, y + 11, f"Chat {n + 1}" if n < CHATS else "Document")
            for kind, start, end in stretches(*request):
                yield bar(kind, LEFT + start * scale, y, (end - start) * scale)
                if kind != "streaming" and end - start > 1:
                    middle, style = LEFT + (start + end) / 2 * scale, "white" if kind == "stalled" else ""
                    yield text(middle, y + 11, f"{end - start:.1f} s", style, "middle")
    for tick in ticks:
        yield text(LEFT + tick * scale, bottom + 10, f"{tick} s", anchor="middle")
    legend = {"streaming": "Tokens arriving", "stalled": "Stalled", "waiting": "Waiting for the first token"}
    for x, (kind, meaning) in zip((LEFT, LEFT + 150, LEFT + 250), legend.items(), strict=True):
        yield bar(kind, x, bottom + 30, BAR)
        yield text(x + BAR + 6, bottom + 41, meaning)
    yield "</svg>\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/streams.svg"))
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    with llama_server(model_file(), f"-t {cores} -fa on -ctk q8_0 -ctv q8_0") as peer:
        theirs = measure(peer.url)
    with launcher() as launch:
        ours = measure(launch.start("serve", model_file(), "--port=0", "--kv-type=q8_0").wait_until_listening().url)
    options.out.write_text("\n".join(draw({"llama-server": theirs, "Baton": ours})))
    print(f"![Timelines of {CHATS} chats and a document, on llama-server and on Baton]({options.out})")
    print(
        f"\nA document of {DOCUMENT_TOKENS:,} tokens arrives among {CHATS} chats, on {cores} cores. Both servers have "
        f"their defaults, but for a q8_0 cache.\nThe chats' longest gap is {longest_gap(theirs)} on llama-server and "
        f"{longest_gap(ours)} on Baton. The document's first token comes after {theirs['ttfts'][-1]:.1f} s and "
        f"{ours['ttfts'][-1]:.1f} s."
    )


if __name__ == "__main__":
    main()
