"""Runs Baton's processes for tests and benchmarks, and talks to them."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

PROGRAM = Path(os.environ.get("BATON_PROGRAM", Path(__file__).parents[2] / ".conda/bin/baton")).resolve()
ENDLESS = 60_000


def eventually(condition, seconds=60):
    """Waits until `condition()` is true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Node:
    """One `baton` command, whose output goes to a file."""

    def __init__(self, log, command, env):
        self.log = log
        self.api_key = None
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=env)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until_listening(self):
        def address():
            assert self.process.poll() is None, self.output
            return re.search(r"(?:listening|serving) on (http://(\S+):(\d+))", self.output)

        self.url, self.host, port = eventually(address, 600).groups()
        self.port = int(port)
        return self

    def failure(self):
        """Waits for it to fail, and returns its one error message."""
        assert self.process.wait(60) == 1, self.output
        [message] = re.findall(r"^error: (.*)", self.output, re.MULTILINE | re.DOTALL)
        return message

    def send(self, path, body=None, headers=None):
        """Sends a request, and returns the connection without waiting for the answer."""
        connection = http.client.HTTPConnection(self.host, self.port, timeout=300)
        headers = (headers or {}) | ({"Authorization": f"Bearer {self.api_key}"} if self.api_key else {})
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
        return connection

    def call(self, path, body=None, status=200):
        return read_json(self.send(path, body), status)

    def complete(self, prompt, **options):
        return self.call("/v1/completions", completion(prompt, **options))

    def workers(self, role=None):
        return [worker for worker in self.call("/cluster_info")["workers"] if role in (None, worker["role"])]

    def wait_for_workers(self, *nodes):
        """Waits until this router is ready, with these workers and no others."""
        pids = sorted(node.wait_until_listening().process.pid for node in nodes)
        eventually(lambda: sorted(worker["pid"] for worker in self.workers()) == pids)
        eventually(lambda: self.call("/cluster_info")["is_ready"])

    def wait_until_idle(self):
        eventually(lambda: not any(w["active_requests"] or w["kv_tokens_in_use"] for w in self.workers()), 20)

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(20)
        finally:
            self.process.kill()


def completion(prompt, **options):
    return {"prompt": prompt, "max_tokens": 8, "temperature": 0, "ignore_eos": True, "logprobs": 5, **options}


def read_json(connection, status=200):
    with contextlib.closing(connection):
        response = connection.getresponse()
        body = response.read()
    assert response.status == status, body
    return json.loads(body)


def read_events(connection):
    """The JSON events of a streamed answer, as they come."""
    with contextlib.closing(connection):
        response = connection.getresponse()
        assert response.status == 200, response.read()
        for line in response:
            if line.startswith(b"data: {"):
                yield json.loads(line[6:])


def hold_the_seat(server):
    """Starts an answer that does not end by itself, and returns its events. It needs a context of ENDLESS."""
    body = completion([5, 6], max_tokens=ENDLESS - 2, stream=True, logprobs=None)
    events = read_events(server.send("/v1/completions", body))
    next(events)
    return events


class Launcher(contextlib.ExitStack):
    """Starts nodes with a home of their own, and stops them all on exit."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.count = 0

    def start(self, *arguments, env=None, prefix=()):
        self.count += 1
        own = {"XDG_CONFIG_HOME": str(self.folder), "XDG_STATE_HOME": str(self.folder)}
        command = [str(word) for word in (*prefix, PROGRAM, *arguments)]
        node = Node(self.folder / f"node-{self.count}.log", command, os.environ | own | (env or {}))
        self.callback(node.stop)
        return node

    def serve(self, *arguments, env=None):
        return self.start("serve", *arguments, "--port=0", "--threads=1", env=env).wait_until_listening()

    def lone_worker(self, model, *flags):
        return self.start("worker", model, "--port=0", "--threads=1", *flags).wait_until_listening()

    def router(self, *flags):
        return self.start("router", "--port=0", *flags).wait_until_listening()

    def worker(self, router, model, role, *flags, **options):
        return self.start("worker", model, f"--role={role}", f"--join={router.url}", "--threads=1", *flags, **options)

    def joined(self, router, model, role, *flags, **options):
        """Starts a worker, and waits until the router uses it."""
        worker = self.worker(router, model, role, *flags, **options).wait_until_listening()
        eventually(lambda: any(entry["pid"] == worker.process.pid for entry in router.workers()))
        eventually(lambda: role == "prefill" or router.call("/cluster_info")["is_ready"])
        return worker
