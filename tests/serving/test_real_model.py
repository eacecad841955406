"""The default model, with default settings, through the official client."""

import openai
import pydantic
import pytest

from support.answers import assert_identical

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


class Place(pydantic.BaseModel):
    city: str


def test_the_official_client_chats_with_the_default_model(launch):
    server = launch.serve()
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    [model] = client.models.list()

    reply = client.chat.completions.create(model=model.id, messages=QUESTION, temperature=0, max_tokens=200)
    assert "Paris" in reply.choices[0].message.content
    assert reply.choices[0].finish_reason == "stop"
    assert (reply.baton["prefill"], reply.baton["transport"]) == ("remote", "shm")
    assert reply.baton["transferred_tokens"] == reply.usage.prompt_tokens - 1

    chat = [*QUESTION, reply.choices[0].message, {"role": "user", "content": "And the capital of Italy?"}]
    chunks = list(
        client.chat.completions.create(
            model=model.id,
            messages=chat,
            temperature=0,
            max_tokens=30,
            stream=True,
            stream_options={"include_usage": True},
        )
    )
    assert "Rome" in "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    assert chunks[-1].usage.prompt_tokens_details.cached_tokens >= reply.usage.total_tokens - 1

    asked = {"model": model.id, "messages": QUESTION, "temperature": 0, "max_tokens": 40}
    assert client.chat.completions.parse(**asked, response_format=Place).choices[0].message.parsed == Place(
        city="Paris"
    )

    with pytest.raises(openai.BadRequestError) as refused:
        client.completions.create(model=model.id, prompt="Hello", temperature=-1)
    assert refused.value.param == "temperature"
    server.wait_until_idle()


def test_its_answer_is_identical_divided_and_undivided(launch):
    text = "The baton passes from one runner to the next. " * 12
    reply = launch.serve("--local-prefill=never", "--no-prefix-cache").complete(text)
    whole = launch.start("worker", "--port=0", "--threads=1", "--no-prefix-cache").wait_until_listening()
    assert_identical(reply, whole.complete(text))
    assert reply["baton"]["transferred_tokens"] == reply["usage"]["prompt_tokens"] - 1 > 100
