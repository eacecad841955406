"""An outside proxy drives the two steps of a request with disaggregated_params."""

import signal
import socket
import time
from pathlib import Path

import pytest

from support.answers import assert_identical, assert_sound, prompt
from support.libraries import LIBRARIES
from support.servers import ENDLESS, completion, eventually, free_port, hold_the_seat, read_events, read_json
from support.tiny_models import CACHE_KINDS
from support.tiny_vision import IDEFICS_TOKENS, PROJECTORS, chat, png, write_tiny_projector

TEXT, CHAT = "/v1/completions", "/v1/chat/completions"
EXACT = "--no-prefix-cache"
BACKENDS = ["baton", *LIBRARIES]


def pair(launch, model, *flags):
    nodes = [
        launch.start("worker", model, "--port=0", "--threads=1", f"--role={r}", *flags) for r in ("prefill", "decode")
    ]
    return [node.wait_until_listening() for node in nodes]


def context_only(body):
    return body | {"disaggregated_params": {"request_type": "context_only", "disagg_request_id": 1 << 62}}


def generation_only(body, context):
    return body | {
        "disaggregated_params": context["choices"][0]["disaggregated_params"] | {"request_type": "generation_only"}
    }


def first_step(reader, body, path=TEXT):
    """Gives the body for the second."""
    return generation_only(body, reader.call(path, context_only(body)))


def refusal(worker, body):
    return worker.call(TEXT, body, 400)["error"]["message"]


def in_use(worker):
    return worker.workers()[0]["kv_tokens_in_use"]


@pytest.mark.parametrize(
    ("architecture", "backend"),
    [*((kind, "baton") for kind in CACHE_KINDS), ("llama", "ucx")],
)
def test_two_steps_give_the_answer_of_one(launch, tiny, architecture, backend):
    reader, writer = pair(launch, tiny(architecture=architecture), EXACT, f"--backend={backend}")
    for length in (1, 2, 70, 1500):
        body = completion(prompt(length), temperature=0.8, seed=3, n=2)
        context = reader.call(TEXT, context_only(body))
        [choice] = context["choices"]
        assert (choice["text"], choice["finish_reason"], context["prompt_token_ids"]) == ("", "length", prompt(length))
        params = choice["disaggregated_params"]
        assert (params["first_gen_tokens"], params["disagg_request_id"]) == ([], 1 << 62)
        eventually(lambda wanted=length - 1: in_use(reader) == wanted)

        reply = writer.call(TEXT, generation_only(body, context))
        assert_identical(reply, writer.call(TEXT, body))
        assert reply["baton"]["transferred_tokens"] == length - 1
        reader.wait_until_idle()


def test_the_second_step_does_not_read_the_prompt_again(launch, tiny):
    reader, writer = pair(launch, tiny(), EXACT)
    threads = Path(f"/proc/{reader.process.pid}/task").iterdir()
    [engine] = [thread for thread in threads if (thread / "comm").read_text() == "baton-engine\n"]

    def work():
        return int((engine / "schedstat").read_text().split()[0])

    before = work()
    second = first_step(reader, completion(prompt(3000)))
    between = work()
    assert writer.call(TEXT, second)["baton"]["transferred_tokens"] == 2999
    assert work() - between < (between - before) / 4


def test_a_streamed_chat_and_its_next_turns(launch, tiny):
    reader, writer = pair(launch, tiny())
    body = {"messages": [{"role": "user", "content": "Hello. " * 40}], "max_tokens": 5, "ignore_eos": True}
    context = reader.call(CHAT, context_only(body))
    second = generation_only(body, context) | {"stream": True, "prompt_token_ids": context["prompt_token_ids"]}
    *_, last = read_events(writer.send(CHAT, second))
    assert last["baton"]["transferred_tokens"] == context["usage"]["prompt_tokens"] - 1

    # The decode worker has none of the prompt, then some, then all. A context that it did not need is freed too.
    whole = launch.lone_worker(tiny(), EXACT)
    for length, moved in ((300, 299), (700, 399), (700, 0)):
        body = completion(prompt(700)[:length])
        reply = writer.call(TEXT, first_step(reader, body))
        assert_sound(reply, whole.call(TEXT, body))
        assert reply["baton"]["transferred_tokens"] == moved
        reader.wait_until_idle()


def test_an_image_is_read_in_the_first_step(launch, tiny, tmp_path):
    projector = tmp_path / "mmproj.gguf"
    write_tiny_projector(projector, PROJECTORS["llama"], 0)
    reader, writer = pair(launch, tiny(extra_tokens=IDEFICS_TOKENS), EXACT, f"--mmproj={projector}")
    body = chat(png(200, 120), "What is this?")
    second = first_step(reader, body, CHAT)
    writer.call(CHAT, second | chat(png(200, 120, seed=1), "What is this?"), 400)
    reply = writer.call(CHAT, second)
    assert reply["choices"] == writer.call(CHAT, body)["choices"]
    assert reply["baton"]["transferred_tokens"] == reply["usage"]["prompt_tokens"] - 1


def test_a_second_step_that_waits_for_a_seat_collects_its_context_meanwhile(launch, tiny):
    reader, writer = pair(launch, tiny(), EXACT, "--parallel=1", f"--ctx-size={ENDLESS}")
    holder = hold_the_seat(writer)
    body = completion(prompt(1500, 1))
    waiting = writer.send(TEXT, first_step(reader, body))
    reader.wait_until_idle()
    assert writer.workers()[0]["waiting_requests"] == 1
    reader.process.kill()
    holder.close()
    reply = read_json(waiting)
    assert reply["baton"]["transferred_tokens"] == 1499 and not reply["baton"].get("fallback")
    assert_identical(reply, writer.call(TEXT, body))


def test_a_state_is_good_once_on_any_worker(launch, tiny):
    reader, writer = pair(launch, tiny())
    other = launch.lone_worker(tiny())
    second = first_step(reader, completion(prompt(200)))
    racing = [worker.send(TEXT, second) for worker in (writer, other, writer, other)]
    assert sorted(connection.getresponse().status for connection in racing) == [200, 400, 400, 400]
    for worker in (writer, other):
        assert "used already" in refusal(worker, second)


def test_a_forged_or_misapplied_state_makes_a_worker_connect_nowhere(launch, tiny, tmp_path):
    def worker(*flags, key="ours"):
        node = launch.lone_worker(tiny(), f"--api-key={key}", *flags)
        node.api_key = key
        return node

    with socket.create_server(("127.0.0.1", 0)) as trap, socket.create_server(("127.0.0.1", 0)) as elsewhere:
        named, other = (f":{listener.getsockname()[1]}" for listener in (trap, elsewhere))
        second = first_step(worker("--role=prefill", f"--advertise=127.0.0.1{named}"), completion(prompt(50)))
        params = second["disaggregated_params"]
        state = params["encoded_opaque_state"]
        moved = state.replace(named.encode().hex(), other.encode().hex())
        assert moved != state
        flipped = [state[:at] + ("1" if state[at] == "0" else "0") + state[at + 1 :] for at in range(len(state))]

        writer = worker()
        for forged in (moved, *flipped, "", "zz", state[:64], state[:-1], state + "00", state * 1000):
            body = second | {"disaggregated_params": params | {"encoded_opaque_state": forged}}
            assert "was not made for" in refusal(writer, body)
        assert "was not made for" in refusal(writer, second | {"prompt": [*prompt(50)[:-1], 260]})
        assert "was not made for" in refusal(writer, second | {"cache_salt": "other"})
        assert "was not made for" in refusal(worker(key="theirs"), second)
        assert "was not made for" in refusal(worker(f"--cluster-key-file={tmp_path / 'other.key'}"), second)
        for listener in (trap, elsewhere):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()

        # The true one is dialled. Nobody is there, so the decode worker reads the prompt itself.
        waiting = writer.send(TEXT, second)
        trap.settimeout(30)
        trap.accept()[0].close()
    assert read_json(waiting)["baton"]["fallback"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_uncollected_contexts_expire_even_from_a_full_pool(launch, tiny, backend):
    flags = ("--kv-tokens=1000", "--handoff-timeout=1", f"--backend={backend}", EXACT)
    reader, writer = pair(launch, tiny(), *flags)
    second = first_step(reader, completion(prompt(300)))
    assert in_use(reader) >= 299
    reader.wait_until_idle()
    assert "expired" in refusal(writer, second)

    # Three fit at once, so the last is read only when three rounds have expired.
    began = time.monotonic()
    for connection in [reader.send(TEXT, context_only(completion(prompt(300, seed)))) for seed in range(10)]:
        read_json(connection)
    assert time.monotonic() - began > 3
    reader.wait_until_idle()
    assert reader.workers()[0]["kv_tokens_cached"] == 0

    reply = writer.call(TEXT, first_step(reader, completion(prompt(900))))
    assert (reply["baton"]["backend"], reply["baton"]["transferred_tokens"]) == (backend, 899)


def test_a_context_is_refused_if_the_caches_leave_no_memory_for_it(launch, tiny):
    reader = launch.lone_worker(tiny(), "--role=prefill", "--prefix-cache-mib=100000000")
    message = reader.call(TEXT, context_only(completion(prompt(300))), 503)["error"]["message"]
    assert "of memory that are left, not 100000000 (--prefix-cache-mib)" in reader.output
    assert "room for 0 tokens" in message and "--prefix-cache-mib" in message
    reader.wait_until_idle()


def test_a_proxy_that_leaves_either_step_frees_what_it_held(launch, tiny):
    reader, writer = pair(launch, tiny(), "--kv-tokens=1000", "--max-requests=2")
    second = first_step(reader, completion(prompt(900)))
    waiting = reader.send(TEXT, context_only(completion(prompt(800))))
    eventually(lambda: (reader.workers()[0]["active_requests"], in_use(reader)) == (2, 899))
    reader.call(TEXT, context_only(completion(prompt(5))), 429)
    waiting.close()
    eventually(lambda: reader.workers()[0]["active_requests"] == 1)

    reader.process.send_signal(signal.SIGSTOP)
    leaving = writer.send(TEXT, second)
    time.sleep(1)
    leaving.close()
    reader.process.send_signal(signal.SIGCONT)
    reader.wait_until_idle()

    first_step(reader, completion(prompt(900)))
    reader.send(TEXT, context_only(completion(prompt(800))))
    reader.process.send_signal(signal.SIGINT)
    assert reader.process.wait(20) == 0, reader.output


def test_steps_that_cannot_be_done_are_refused_by_name(launch, tiny):
    reader, writer = pair(launch, tiny())
    body = completion(prompt(9))
    second = first_step(reader, body)
    with_token = second["disaggregated_params"] | {"first_gen_tokens": [5]}
    for worker, request, cause in (
        (writer, context_only(body), "--role prefill"),
        (reader, second, "--role decode"),
        (reader, body, "does not write answers"),
        (reader, context_only(body) | {"stream": True}, "stream"),
        (reader, context_only(body) | {"prompt": ["a", "b"]}, "one prompt"),
        (writer, body | {"disaggregated_params": {"request_type": "generation_only"}}, "encoded_opaque_state"),
        (writer, body | {"disaggregated_params": {"request_type": "other"}}, "request_type"),
        (writer, body | {"disaggregated_params": []}, "disaggregated_params"),
        (writer, body | {"disaggregated_params": with_token}, "first_gen_tokens"),
        (launch.serve(tiny()), second, "a router does both"),
    ):
        assert cause in refusal(worker, request)


def test_ranks_can_stand_alone_for_a_proxy(launch, tiny, tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text("".join(f"{s}_servers: {{urls: ['127.0.0.1:{free_port()}']}}\n" for s in ("context", "generation")))
    command = ("worker", tiny(), "-c", file, "--join", "")
    ranks = [launch.start(*command, env={"PMI_RANK": rank, "PMI_SIZE": "2"}) for rank in "01"]
    reader, writer = (rank.wait_until_listening() for rank in ranks)
    assert writer.call(TEXT, first_step(reader, completion(prompt(40))))["baton"]["transferred_tokens"] == 39
