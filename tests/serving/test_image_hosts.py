"""Images are fetched only from listed hosts, within limits. Every host here is the test's own, on loopback."""

import contextlib
import http.server
import select
import threading
import time

import pytest

from support.servers import eventually, read_json
from support.tiny_vision import chat, png, write_tiny_projector

CHAT = "/v1/chat/completions"
IMAGE = png(40, 40)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        target = self.path if self.path == "/circle" else self.path.partition("?to=")[2]
        self.send_response(302 if target else 404 if self.path == "/missing" else 200)
        if target:
            self.send_header("Location", target)
        self.end_headers()
        with contextlib.suppress(OSError):
            while self.path == "/endless":
                self.wfile.write(bytes(1 << 20))
            while self.path == "/slow":
                self.wfile.write(b" ")
                time.sleep(0.1)
            self.wfile.write(IMAGE)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_host(launch):
    def start():
        host = launch.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        host.asked, host.name = [], f"127.0.0.1:{host.server_port}"
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        launch.callback(host.shutdown)
        return host

    return start


@pytest.fixture
def model(tiny, tmp_path):
    return tiny(architecture="gemma3"), f"--mmproj={write_tiny_projector(tmp_path / 'mmproj.gguf', 'gemma3')}"


def refusal(server, url):
    error = server.call(CHAT, chat((url,), "?"), 400)["error"]
    assert error["param"] == "messages[0].content[0].image_url.url"
    return error["message"]


def test_only_listed_hosts_are_asked(launch, model, start_host, tmp_path):
    listed, second, other = start_host(), start_host(), start_host()
    server = launch.serve(*model, f"--image-hosts={listed.name},{second.name}", env={"http_proxy": other.name})
    inline = server.call(CHAT, chat(IMAGE, "?"))
    for url in (f"http://{listed.name}/a.png", f"http://{listed.name}/?to=http://{second.name}/b.png"):
        reply = server.call(CHAT, chat((url,), "?"))
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] == inline["usage"]["prompt_tokens"] - 1

    (tmp_path / "a.png").write_bytes(IMAGE)
    for url, words in (
        (f"http://{other.name}/a.png", "--image-hosts"),
        (f"http://{listed.name}/?to=http://{other.name}/a.png", "--image-hosts"),
        (f"http://{listed.name}@{other.name}/a.png", "user name"),
        (f"file://{tmp_path}/a.png", "http or https"),
        (f"http://{listed.name}/?to=file://{tmp_path}/a.png", "http or https"),
        (f"https://{listed.name}/a.png", "SSL"),
        (f"http://{listed.name}/circle", "redirects"),
        (f"http://{listed.name}/missing", "404"),
        (f"http://{listed.name}/endless", "longer than"),
    ):
        assert words in refusal(server, url)
    assert "--image-hosts" in refusal(launch.lone_worker(*model), f"http://{other.name}/a.png")
    assert other.asked == []


def test_a_slow_host_is_given_up_and_holds_up_no_text(launch, model, start_host):
    host = start_host()
    server = launch.lone_worker(*model, f"--image-hosts={host.name}")
    waiting = [server.send(CHAT, chat((f"http://{host.name}/slow",), "?")) for _ in range(4)]
    eventually(lambda: len(host.asked) == len(waiting))
    server.call(CHAT, chat("Only words."))
    assert select.select([connection.sock for connection in waiting], [], [], 0)[0] == []
    for connection in waiting:
        assert "Timeout" in read_json(connection, 400)["error"]["message"]
