"""The part of the Hugging Face hub's HTTP API that a download uses, on loopback."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0" * 20
ROUTE = r"(?:/api/models|/api)?/((?:datasets/)?[^/]+/[^/]+)(?:/(\w+)/\w+/?(.*))?"


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        """Name to files (name to content), or to the status and error code of a refusal. A data set's name
        begins with "datasets/"."""
        self.requests = 0
        self.downloads = []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        route = re.fullmatch(ROUTE, unquote(urlsplit(self.path).path))
        repository, action, name = route.groups() if route else (None, None, None)
        files = self.server.repositories.get(repository, (404, "RepoNotFound"))
        if isinstance(files, tuple):
            self.reply(b"", files[0], {"X-Error-Code": files[1]})
        elif action == "tree":
            tree = [{"type": "file", "path": n, "size": len(data), "oid": _hash(data)} for n, data in files.items()]
            self.reply(json.dumps(tree).encode())
        elif action == "resolve":
            if self.command == "GET":
                self.server.downloads.append(name)
            self.reply(files[name], headers={"X-Repo-Commit": COMMIT, "ETag": _hash(files[name])})
        else:
            self.reply(json.dumps({"id": repository, "sha": COMMIT}).encode())

    do_HEAD = do_GET

    def reply(self, body, status=200, headers=None):
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _hash(content):
    return hashlib.sha1(content).hexdigest()
