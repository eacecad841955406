"""Someone who types a page's commands, on machines at 10.0.0.x. Only for use under `in_own_network`.

A comment `# On 10.0.0.N` moves to that machine for the rest of the block. A server without `&` keeps its terminal, so
the next command there ends it. No server is ended before it has answered a request.
"""

import contextlib
import json
import os
import re
import subprocess
import sys

from support.hosts import Switch
from support.manual import baton_arguments
from support.servers import PROGRAM, Node, eventually

FIRST = "10.0.0.1"
# Stand-ins for programs that the tests' environment lacks. Each machine's home is a folder named by its address.
STAND_INS = {
    "scp": 'cp "$1" "$HOME/../${2/://}" "$3"',
    "mpirun": """trap 'kill $(jobs -p); wait' TERM INT
        for ((rank = 0; rank < $2; rank++)); do OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=$2 "${@:3}" & done
        wait -n""",
}


class Machine:
    def __init__(self, reader, address):
        self.home = reader.folder / address
        self.home.mkdir()
        (self.home / ".curlrc").write_text("fail-with-body\nno-progress-meter\n")
        self.prefix = () if address == FIRST else reader.switch.host().prefix
        self.folder = reader.folder
        self.exports = []
        self.foreground = None
        self.environment = {name: value for name, value in os.environ.items() if re.match("BATON_|PYTHON|LD_", name)}
        self.environment |= {
            "HOME": str(self.home),
            "PATH": f"{reader.folder / 'bin'}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
            "CUDA_VISIBLE_DEVICES": "",
            "VK_DRIVER_FILES": str(self.home / "no-driver.json"),
        }
        self.run(f"ip address add {address}/24 dev {'wire' if self.prefix else 'switch'}")

    def command(self, line):
        return [*self.prefix, "bash", "-ec", "\n".join([f"cd {self.folder}", *self.exports, line])]

    def attempt(self, line):
        return subprocess.run(self.command(line), env=self.environment, capture_output=True, text=True, timeout=300)

    def run(self, line):
        done = self.attempt(line)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def ask(self, server, path, body=None):
        data = f"-d '{json.dumps(body)}'" if body else ""
        key = '-H "Authorization: Bearer $BATON_API_KEY"'
        return json.loads(self.run(f"curl {key} {data} http://127.0.0.1:{server.port}{path}"))


class Reader(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "bin/baton").symlink_to(PROGRAM)
        for name, script in STAND_INS.items():
            (folder / "bin" / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (folder / "bin" / name).chmod(0o755)
        self.switch = self.enter_context(Switch())
        self.machines = {}
        self.servers = {}
        self.started = 0

    def on(self, address=FIRST):
        if address not in self.machines:
            self.machines[address] = Machine(self, address)
        return self.machines[address]

    def follow(self, lines):
        """Returns what the commands printed, but for the servers."""
        machine, printed = self.on(), ""
        for line in lines:
            if moved := re.search(r"# On (10\.0\.0\.\d+)", line):
                machine = self.on(moved[1])
            line = re.sub(r"(^| +)# .*", "", line)
            if line and machine.foreground:
                self.end(machine.foreground)
                machine.foreground = None
            if line.startswith("export "):
                machine.exports.append(line)
            elif (baton_arguments(line) or [None])[0] in ("serve", "router", "worker"):
                self.start(machine, line)
            elif line:
                self.settle()
                printed += machine.run(line)
        return printed

    def start(self, machine, line):
        self.started += 1
        command = machine.command(f"exec env {line.removesuffix('&')}")
        server = Node(self.folder / f"{self.started}.log", command, machine.environment)
        self.callback(server.stop)
        server.machine, server.line = machine, line
        self.servers[server] = baton_arguments(line)[0]
        machine.foreground = None if line.endswith("&") else server
        server.wait_until_listening()

    def settle(self):
        """Waits until each router has every worker that is running."""
        workers = [server for server, kind in self.servers.items() if kind == "worker"]
        expected = sum(int(re.match(r"mpirun -n (\d+)|", server.line)[1] or 1) for server in workers)

        def is_whole(router):
            assert all(server.process.poll() is None for server in self.servers), [s.output for s in self.servers]
            cluster = router.machine.ask(router, "/cluster_info")
            return cluster["is_ready"] and len(cluster["workers"]) >= expected

        for server, kind in self.servers.items():
            if kind == "router":
                eventually(lambda router=server: is_whole(router))

    def end(self, server):
        self.settle()
        assert server.process.poll() is None, server.output
        if self.servers.pop(server) != "worker":
            reply = server.machine.ask(server, "/v1/completions", {"prompt": "Hello", "max_tokens": 1})
            assert reply["usage"]["completion_tokens"] == 1
        server.stop()

    def end_all(self):
        for server in sorted(self.servers, key=lambda server: self.servers[server] == "worker"):
            self.end(server)
        for machine in self.machines.values():
            machine.foreground = None
