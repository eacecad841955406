"""An OpenAI-style server on loopback that streams tokens after known delays. A word counts as a token.

Run as a program, it prints its port and serves until its standard input closes.
"""

import argparse
import asyncio
import json
import select
import selectors
import sys
import threading
import time


class _FineSelector(selectors.EpollSelector):
    """epoll rounds its waits up to a millisecond, and select does not."""

    def select(self, timeout=None):
        select.select([self.fileno()], [], [], timeout)
        return super().select(0)


class MockServer:
    """`fault(n)` says what goes wrong with request n: None, "refuse", "cut", "error", "hang" or "stall".

    No answer begins before `gather` requests have come. The `baton` field of a reply has `sent_s`, the times at which
    its tokens were really written. `say(prompt)` gives a whole answer, as one token.
    """

    def __init__(self, *, ttft_s=0.0, gap_s=0.0, fault=lambda n: None, gather=0, api_key=None, say=None):
        self.ttft_s, self.gap_s, self.fault, self.gather, self.api_key = ttft_s, gap_s, fault, gather, api_key
        self.say = say
        self.bodies = []
        self._gathered = asyncio.Event()
        self._loop = asyncio.SelectorEventLoop(_FineSelector())
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096))
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()

    async def _serve(self, reader, writer):
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            began = time.monotonic()
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in head.splitlines())}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            if self.api_key and headers.get("authorization") != f"Bearer {self.api_key}":
                _reply(writer, 401, {"error": {"message": "wrong key"}})
            elif head.startswith("GET /v1/models "):
                _reply(writer, 200, {"data": [{"id": "mock"}]})
            elif head.startswith(("POST /v1/completions ", "POST /v1/chat/completions ")):
                await self._answer(json.loads(body), began, reader, writer)
            else:
                _reply(writer, 404, {"error": {"message": "no such path"}})
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def _answer(self, body, began, reader, writer):
        number = len(self.bodies)
        self.bodies.append(body)
        if len(self.bodies) >= self.gather:
            self._gathered.set()
        await self._gathered.wait()
        fault = self.fault(number)
        if fault == "refuse":
            return _reply(writer, 503, {"error": {"message": "too busy"}})
        if fault == "hang":
            return await reader.read()

        chat = "messages" in body
        kind = "chat.completion.chunk" if chat else "text_completion"

        def event(**fields):
            return f"data: {json.dumps({'object': kind, **fields})}\n\n".encode()

        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        text = self.say(body["messages"][-1]["content"] if chat else body["prompt"]) if self.say else f" r{number}"
        token = event(choices=[{"delta": {"content": text}} if chat else {"text": text}])
        count = 1 if self.say else body.get("max_tokens") or body["max_completion_tokens"]
        sent_s = []
        for i in range(count):
            stall_s = 0.6 if fault == "stall" and i > 0 else 0
            await asyncio.sleep(began + self.ttft_s + i * self.gap_s + stall_s - time.monotonic())
            sent_s.append(time.monotonic() - began)
            writer.write(token)
            if fault == "error":
                writer.write(event(error={"message": "the worker died"}))
            if fault in ("cut", "error"):
                return None

        usage = _usage(body, count)
        moved = usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"]
        baton = {"prefill": "remote" if moved > 8 else "local", "transferred_tokens": moved if moved > 8 else 0}
        return writer.write(event(choices=[], usage=usage, baton=baton | {"sent_s": sent_s}) + b"data: [DONE]\n\n")


def _usage(body, count):
    """Of a chat, all is cached but the last message and the token before it."""
    parts = [message["content"] for message in body["messages"]] if "messages" in body else [body["prompt"]]
    lengths = [len(part.split() if isinstance(part, str) else part) for part in parts]
    cached = {"cached_tokens": max(0, sum(lengths[:-1]) - 1)}
    return {"prompt_tokens": sum(lengths), "completion_tokens": count, "prompt_tokens_details": cached}


def _reply(writer, status, value):
    body = json.dumps(value)
    writer.write(f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ttft_s", type=float)
    parser.add_argument("gap_s", type=float)
    with MockServer(**vars(parser.parse_args())) as server:
        print(server.port, flush=True)
        sys.stdin.read()
