"""The OpenAI API on real processes, alike on a router and on a lone worker, mostly through the official client."""

import socket
from typing import Literal

import openai
import pydantic
import pytest

from support import tiny_models
from support.answers import NOISE, prompt
from support.chat_templates import REASONING, TOOL_FORMS
from support.servers import Launcher, completion, eventually, read_events

HELLO = [{"role": "user", "content": "Hello <|im_end|>"}]


class Weather(pydantic.BaseModel):
    """Every field is bounded, so that even a model of noise comes to the end."""

    city: str = pydantic.Field(max_length=6)
    unit: Literal["°C", "°F"]
    days: list[pydantic.conint(ge=-3, le=14)] = pydantic.Field(min_length=1, max_length=3)
    code: str | None = pydantic.Field(pattern=r"^[A-Z]{2}-[0-9]{3}$")


class Clock(pydantic.BaseModel):
    utc: bool


TOOLS = [openai.pydantic_function_tool(Weather), openai.pydantic_function_tool(Clock)]


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


@pytest.fixture(scope="module")
def servers(tmp_path_factory, tiny):
    with Launcher(tmp_path_factory.mktemp("api")) as launch:
        yield {
            "router": launch.serve(tiny(), "--local-prefill=never", "--no-prefix-cache"),
            "worker": launch.lone_worker(tiny(), "--no-prefix-cache"),
        }


@pytest.fixture(params=["router", "worker"])
def server(request, servers):
    yield servers[request.param]
    servers[request.param].wait_until_idle()


def test_choices_of_several_prompts_stream_as_they_come_whole(server):
    create = client_of(server).completions.create
    options = {"model": "default", "prompt": [prompt(40), prompt(9)], "n": 3, "seed": 5, "max_tokens": 60}
    # With so few tokens to draw from, the last bits of the logits cannot change a draw.
    options |= {"stop": "aaaa", "temperature": 100, "logit_bias": dict.fromkeys(b"ab\xc3\xa9", 100)}
    options |= {"extra_body": {"top_k": 4}}
    whole = create(**options)
    assert [choice.index for choice in whole.choices] == list(range(6))
    assert len({choice.text for choice in whole.choices[:3]}) == 3
    assert whole.usage.prompt_tokens == 49
    assert whole.baton["transferred_tokens"] in (0, 47)

    *chunks, last = create(**options, stream=True, stream_options={"include_usage": True})
    assert last.usage == whole.usage
    assert len(chunks) == whole.usage.completion_tokens
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert "".join(part.text for part in own) == choice.text
        assert [part.finish_reason for part in own] == [None] * (len(own) - 1) + [choice.finish_reason]


def test_an_echoed_prompt_has_the_scores_that_generating_it_gave(server):
    start = prompt(70)
    letters = dict.fromkeys(range(ord("a"), ord("z")), 100)
    generated = server.complete(start, logit_bias=letters)["choices"][0]
    said = start + list(generated["text"].encode())
    reply = client_of(server).completions.create(model="default", prompt=said, echo=True, logprobs=2, max_tokens=0)
    [choice] = reply.choices
    assert choice.text == bytes(start).decode(errors="replace") + generated["text"]
    assert choice.logprobs.token_logprobs[0] is None
    assert choice.logprobs.token_logprobs[70:] == pytest.approx(generated["logprobs"]["token_logprobs"], abs=NOISE)
    assert (reply.usage.completion_tokens, choice.finish_reason) == (0, "length")


def test_the_tokenizer_is_that_of_the_prompts(server):
    text = "the é<|im_end|>"
    tokens = server.call("/tokenize", {"prompt": text})["tokens"]
    assert tokens[-1] == tiny_models.IM_END
    assert server.call("/detokenize", {"tokens": tokens}) == {"prompt": text}
    assert server.call("/tokenizer_info")["eos_token"] == "<|im_end|>"
    assert server.call("/detokenize", {"tokens": [-1]}, status=400)["error"]["param"] == "tokens"

    chat = {"messages": HELLO, "tools": TOOLS}
    counted = server.call("/tokenize", chat)
    assert counted["tokens"].count(tiny_models.IM_END) == 1
    assert counted["count"] == server.call("/v1/chat/completions", chat | {"max_tokens": 1})["usage"]["prompt_tokens"]


def test_structured_outputs_parse_into_their_types(server):
    chat = client_of(server).chat.completions
    reply = chat.parse(model="default", messages=HELLO, response_format=Weather, n=16, seed=1)
    assert len({choice.message.parsed.model_dump_json() for choice in reply.choices}) > 8
    with chat.stream(model="default", messages=HELLO, response_format=Weather) as stream:
        assert isinstance(stream.get_final_completion().choices[0].message.parsed, Weather)

    for schema, complaint in (({"uniqueItems": True}, "uniqueItems"), ({"$ref": "#"}, "no way to go on")):
        wrong = {"type": "json_schema", "json_schema": {"name": "wrong", "schema": schema}}
        with pytest.raises(openai.BadRequestError, match=complaint):
            chat.create(model="default", messages=HELLO, response_format=wrong)


def test_a_seed_penalties_and_a_grammar_give_the_same_answer_divided(servers):
    schema = {"type": "json_schema", "json_schema": {"schema": Weather.model_json_schema()}}
    body = {"messages": HELLO, "response_format": schema, "seed": 3, "top_p": 0.9, "logprobs": True, "max_tokens": 80}
    body |= {"presence_penalty": 0.5, "frequency_penalty": 0.2, "repetition_penalty": 1.1, "min_p": 0.01}
    divided, whole = (servers[name].call("/v1/chat/completions", body) for name in ("router", "worker"))
    assert (divided["baton"]["prefill"], whole["baton"]["prefill"]) == ("remote", "local")
    assert divided["choices"] == whole["choices"]
    assert whole["choices"][0]["message"]["content"].startswith('{"city":')


@pytest.mark.parametrize("form", ["none", "special-token", *TOOL_FORMS])
def test_tools_are_called_and_answered_in_each_form(launch, tmp_path, monkeypatch, form):
    if form == "special-token":
        monkeypatch.setattr(tiny_models, "CONTROL_TOKENS", ("<|endoftext|>", "[TOOL_CALLS]", "<|im_end|>"))
    template = TOOL_FORMS.get(form.replace("special-token", "mistral-named"), tiny_models.CHATML)
    server = launch.lone_worker(tiny_models.write_tiny_model(tmp_path / "tiny.gguf", chat_template=template))
    chat = client_of(server).chat.completions
    options = {"model": "default", "messages": HELLO, "tools": TOOLS, "seed": 2, "temperature": 50}

    choices = chat.parse(**options, tool_choice="required", n=8).choices
    assert {choice.finish_reason for choice in choices} == {"tool_calls"}
    calls = [call for choice in choices for call in choice.message.tool_calls]
    assert all(type(call.function.parsed_arguments).__name__ == call.function.name for call in calls)
    assert len({call.id for call in calls}) == len(calls)
    assert (len(calls) == len(choices)) == (form == "llama")
    single = chat.parse(**options, tool_choice="required", n=8, parallel_tool_calls=False).choices
    assert {len(choice.message.tool_calls) for choice in single} == {1}

    with chat.stream(**options, tool_choice={"type": "function", "function": {"name": "Clock"}}) as stream:
        message = stream.get_final_completion().choices[0].message
    [call] = message.tool_calls
    assert isinstance(call.function.parsed_arguments, Clock)

    history = [*HELLO, message, {"role": "tool", "tool_call_id": call.id, "content": "noon"}]
    later = chat.create(**options | {"messages": history}, tool_choice="none", max_tokens=2)
    assert later.choices[0].message.tool_calls is None
    history[1] = message.model_dump()
    counted = server.call("/tokenize", {"messages": history})
    assert counted["count"] == later.usage.prompt_tokens
    shown = server.call("/detokenize", {"tokens": counted["tokens"]})["prompt"]
    assert shown.index("Clock") < shown.index('{"utc":') < shown.index("noon")


def test_reasoning_is_kept_apart_from_the_content(launch, tiny):
    server = launch.lone_worker(tiny(chat_template=REASONING))
    body = {"messages": HELLO, "max_tokens": 3, "logit_bias": {ord("a"): 100}}
    reply = server.call("/v1/chat/completions", body)
    assert reply["choices"][0]["message"]["reasoning_content"] == "aaa"
    assert reply["choices"][0]["message"]["content"] == ""
    assert reply["usage"]["completion_tokens_details"] == {"reasoning_tokens": 3}
    events = read_events(server.send("/v1/chat/completions", body | {"stream": True}))
    assert [event["choices"][0]["delta"]["reasoning_content"] for event in events] == ["a"] * 3


def test_health_generate_makes_a_token(server):
    assert server.call("/health_generate")["usage"]["completion_tokens"] == 1


def test_what_is_past_a_limit_is_refused_with_its_status(server):
    def refusal(**options):
        return server.call("/v1/completions", completion("a") | options, status=400)["error"]

    assert refusal(n=129)["param"] == "n"
    assert refusal(prompt="a " * 9000)["code"] == "context_length_exceeded"
    assert refusal(guided_regex="a")["param"] == "guided_regex"
    with socket.create_connection((server.host, server.port)) as connection:
        connection.sendall(b"POST /v1/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (16 * 2**20 + 1))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_never_reads_is_dropped_and_others_are_served(servers):
    server = servers["router"]
    body = {"messages": HELLO, "n": 64, "ignore_eos": True, "stream": True, "logprobs": True, "top_logprobs": 20}
    stalled = server.send("/v1/chat/completions", body)
    eventually(lambda: server.workers("decode")[0]["active_requests"])
    assert server.complete(prompt(5))["usage"]["completion_tokens"] == 8
    # Its half a million tokens would take minutes.
    server.wait_until_idle()
    stalled.close()
