"""A real etcd on loopback."""

import base64
import contextlib
import http.client
import json
import shutil
import subprocess

from support.servers import eventually, free_port, read_json


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Member:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.endpoint = f"127.0.0.1:{self.port}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.process = None

    def start(self, members):
        # Every address is given, since the defaults name fixed ports.
        flags = {
            "name": self.port,
            "data-dir": self.folder,
            "listen-client-urls": f"http://{self.endpoint}",
            "advertise-client-urls": f"http://{self.endpoint}",
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": ",".join(f"{member.port}={member.peer_url}" for member in members),
            "heartbeat-interval": 50,
            "election-timeout": 500,
        }
        with self.folder.with_suffix(".log").open("a") as log:
            self.process = subprocess.Popen(["etcd", *(f"--{k}={v}" for k, v in flags.items())], stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, path, **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request("POST", f"/v3/{path}", json.dumps(body))
        return read_json(connection)

    def answers(self):
        assert self.process.poll() is None, self.folder.with_suffix(".log").read_text()
        with contextlib.suppress(OSError, AssertionError):
            return self.call("kv/range", key=encoded("any"))


class Etcd(contextlib.AbstractContextManager):
    def __init__(self, folder, size=1):
        self.members = [Member(folder / f"etcd-{index}") for index in range(size)]
        self.flag = "--etcd=" + ",".join(member.endpoint for member in self.members)
        self.call = self.members[-1].call

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        for member in self.members:
            member.start(self.members)
        eventually(lambda: all(member.answers() for member in self.members))

    def kill(self):
        for member in self.members:
            if member.process:
                member.kill()

    def lose_data(self):
        for member in self.members:
            shutil.rmtree(member.folder)

    def entries(self):
        """Baton's keys and their values."""
        pairs = self.call("kv/range", key=encoded("/baton/"), range_end=encoded("/baton0")).get("kvs", [])
        return {base64.b64decode(pair["key"]).decode(): base64.b64decode(pair["value"]).decode() for pair in pairs}

    def urls(self):
        return sorted(value.split()[0] for value in self.entries().values())

    def revision(self):
        return int(self.members[-1].answers()["header"]["revision"])
