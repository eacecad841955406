"""Runs Baton, NIXL, Mooncake Transfer Engine, UCX and the raw limits side by side, and prints Markdown tables."""

import argparse
import fcntl
import json
import os
import signal
import socket
import statistics
import struct
import sys
from pathlib import Path

import programs
from entries import CACHE_LINE, Entry
from parts import PARTS
from results import Results, Run

PROGRAMS = ("baton", "baton.nixl", "limits", "nixl", "mooncake", "ucx", "ucx_perftest")
EXTRA_TURNS = 3
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="all of them by default")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--only", nargs="+", choices=PROGRAMS, default=PROGRAMS, help="run only these programs")
    who.add_argument("--baton", dest="only", action="store_const", const=PROGRAMS[:3], help="Baton and the limits")
    parser.add_argument("--passes", type=int, default=9, help="how often each program gets its turn (default: 9)")
    parser.add_argument("--json", type=Path, default=programs.ROOT / "build/transfer.json", help="where to save")
    arguments = parser.parse_args()
    if arguments.passes < 1:
        parser.error("--passes must be at least 1")
    if not arguments.json.parent.is_dir() and arguments.json != parser.get_default("json"):
        parser.error(f"there is no folder {arguments.json.parent}")
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("the benchmark needs two cores")
    return arguments


def leave_the_network() -> None:
    """Moves into a network namespace with only loopback, as Mooncake and ucx_perftest listen on every interface."""
    user, group = os.getuid(), os.getgid()
    try:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    except OSError as error:
        sys.exit(
            f"error: cannot make a network namespace for the peers ({error}). Allow user namespaces, or use --baton."
        )


def cache_line_ns() -> float:
    return float(programs.run("limits", CACHE_LINE, {})[0]["latency_ns"])


def run_pass(entries: list[Entry], results: Results) -> None:
    after = cache_line_ns()
    for entry in entries:
        try:
            lines, error = programs.run(entry.program, entry.job, dict(entry.settings)), ""
        except programs.RunFailed as failure:
            lines, error = [], str(failure)
        before, after = after, cache_line_ns()
        results.runs[entry].append(Run(lines, (before, after), error))


def describe_cores(results: Results) -> str:
    times = results.cache_line_times()
    runs = [run for each in results.runs.values() for run in each]
    return (
        f"A cache line crossed between the cores in {statistics.median_low(times):.0f} ns "
        f"(from {min(times):.0f} to {max(times):.0f}). Figures are medians of the runs that began and ended near "
        f"that time, {len(results.usual(runs))} of {len(runs)}, or of all of a program's runs if it had no such run.\n"
    )


def main() -> int:
    arguments = parse_arguments()
    # So that the program that is running is ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parts = [PARTS[name] for name in arguments.parts or PARTS]
    wanted = (entry for part in parts for entry in part.entries if entry.program in arguments.only)
    entries = list(dict.fromkeys(wanted))
    if not entries:
        sys.exit("error: none of those programs takes part in those parts")
    used = {entry.program for entry in entries}
    programs.prepare(used | {"limits"} | {entry.job.transport for entry in entries})
    if used - set(PROGRAMS[:3]):
        leave_the_network()

    results = Results()
    for number in range(arguments.passes):
        print(f"pass {number + 1} of {arguments.passes}", file=sys.stderr)
        due = [entry for entry in entries if entry.runs_in(number)]
        # Every other pass runs backwards, so that no program always follows the same one.
        run_pass(due[::-1] if number % 2 else due, results)
    for _ in range(EXTRA_TURNS):
        run_pass([entry for entry in entries if results.needs_another_turn(entry)], results)
    arguments.json.write_text(json.dumps(results.to_json(), indent=1))

    print(describe_cores(results))
    for part in parts:
        for table in part.tables(results):
            print(table.markdown())
    for failure in results.failures():
        print(f"- Failed: {failure}")
    return 1 if results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
