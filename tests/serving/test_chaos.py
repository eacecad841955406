"""Requests under random kills, stops, partitions and disconnects, with each worker on a host of its own."""

import collections
import contextlib
import itertools
import random
import re
import signal
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.answers import LETTERS, LONG_NOISE, gather, prompt, worst_error
from support.hosts import SWITCH_ADDRESS, Switch, in_own_network
from support.servers import completion, eventually, read_events

CLIENTS = 12
# A link counts as broken after 5 s of silence, so the short pauses are ridden out and the long ones are not.
PAUSES = (0.3, 1.5, 7)


def resident_mib(node):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{node.process.pid}/status").read_text())[1]) / 1024


class Seat:
    """A worker, which is started again whenever it has been ended."""

    def __init__(self, launch, router, model, role, host):
        flags = ("--host=0.0.0.0", "--prefix-cache-mib=1", "--ctx-size=1024", "--parallel=8")
        self.start = lambda: launch.worker(router, model, role, *flags, prefix=host.prefix).wait_until_listening()
        self.host = host
        self.node = self.start()

    def end(self, how):
        self.node.process.send_signal(how)
        assert self.node.process.wait(60) == (0 if how == signal.SIGTERM else -how), self.node.output
        self.node = self.start()

    def kill(self, _wait):
        self.end(signal.SIGKILL)

    def terminate(self, _wait):
        self.end(signal.SIGTERM)

    def stop(self, wait):
        self.node.process.send_signal(signal.SIGSTOP)
        wait()
        self.node.process.send_signal(signal.SIGCONT)

    def partition(self, wait):
        self.host.cut_off()
        wait()
        self.host.reconnect()


def torment(seat, seed, ended):
    chance = random.Random(seed)
    counts = collections.Counter()
    for fault in itertools.cycle(chance.sample(["kill", "kill", "terminate", "stop", "partition"], 5)):
        # The first comes early, so that a short run on a fast machine meets it too.
        if ended.wait(chance.uniform(0.5, 6) / (1 if counts else 6)):
            return counts
        getattr(seat, fault)(lambda: ended.wait(chance.choice(PAUSES)))
        counts[fault] += 1


def ask(router, number):
    """Returns the request's prompt, its choices and its report, or nothing if its client leaves."""
    chance = random.Random(number)
    tokens = prompt(60, chance.randrange(4)) + prompt(chance.choice([1, 40, 200, 500]), number)
    length, choices = chance.choice([1, 30, 100, 300]), chance.choice([1, 1, 1, 3])
    options = {"temperature": 1, "seed": number, "logit_bias": LETTERS, "logprobs": 0, "n": choices, "stream": True}
    with contextlib.closing(router.send("/v1/completions", completion(tokens, max_tokens=length, **options))) as link:
        if chance.random() < 0.1:
            time.sleep(chance.random() / 5)
            return None
        answers, report = gather(read_events(link))
    assert [len(text) for text, _ in answers.values()] == [length] * choices
    return tokens, answers, report


@pytest.mark.parametrize("count", [120, pytest.param(1000, marks=pytest.mark.slow)])
@in_own_network
def test_every_request_ends_soundly(launch, tiny, count):
    switch = launch.enter_context(Switch())
    flags = (f"--host={SWITCH_ADDRESS}", "--port=0", "--no-api-key", "--local-prefill=never")
    router = launch.start("router", *flags).wait_until_listening()
    *seats, survivor, other_survivor = (
        Seat(launch, router, tiny(), role, switch.host())
        for role in ("decode", "decode", "prefill", "prefill", "decode", "prefill")
    )
    eventually(lambda: len(router.workers()) == 6 and router.call("/cluster_info")["is_ready"])
    # These are never ended, so that a leak in them would show. Their peers' faults reach them all the same.
    lasting = {"router": router, "decode": survivor.node, "prefill": other_survivor.node}

    ended = threading.Event()
    results, memory = [], []
    with ThreadPoolExecutor(len(seats)) as tormentors, ThreadPoolExecutor(CLIENTS) as clients:
        faults = [tormentors.submit(torment, seat, seed, ended) for seed, seat in enumerate(seats)]
        try:
            for result in clients.map(lambda number: ask(router, number), range(count)):
                results.append(result)
                memory.append({name: resident_mib(node) for name, node in lasting.items()})
        finally:
            ended.set()
            clients.shutdown(cancel_futures=True)
    faults = sum((future.result() for future in faults), collections.Counter())

    eventually(lambda: len(router.workers()) == 6)
    router.wait_until_idle()
    whole = launch.lone_worker(tiny())
    answered = [result for result in results if result]
    worst = max(worst_error(whole, tokens, *choice) for tokens, answers, _ in answered for choice in answers.values())
    moved = sum("failovers" in report for *_, report in answered)
    fell_back = sum("fallback" in report for *_, report in answered)
    quarter = count // 4
    sizes = {
        name: [
            round(statistics.median(row[name] for row in rows), 1)
            for rows in (memory[quarter : 2 * quarter], memory[-quarter:])
        ]
        for name in lasting
    }
    print(f"\n{len(answered)} answered, {count - len(answered)} left, {moved} moved, {fell_back} gave up a hand-off")
    print(f"faults: {dict(faults)}; worst error: {worst:.4f}; MiB in the second and last quarters: {sizes}")
    assert worst < LONG_NOISE
    assert faults.total() > 0
    if count >= 1000:
        assert moved > 10 and fell_back > 0 and len(faults) == 4
        assert all(late < early + 4 for early, late in sizes.values())
