"""What the runs gave, and the medians that the tables show."""

import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from entries import Entry

# Cache-line times within this factor of each other count as the same placement of the cores.
ALIKE = 1.6


@dataclass
class Run:
    lines: list[dict[str, Any]]
    # How long a cache line took to cross between the cores, just before the run and just after.
    cache_line_ns: tuple[float, float]
    error: str = ""


class Results:
    def __init__(self) -> None:
        self.runs: dict[Entry, list[Run]] = defaultdict(list)

    def cache_line_times(self) -> list[float]:
        return [run.cache_line_ns[0] for runs in self.runs.values() for run in runs]

    def usual(self, runs: list[Run]) -> list[Run]:
        """The runs made with the cores placed as they mostly were. A virtual machine's cores move."""
        typical = statistics.median_low(self.cache_line_times())
        return [run for run in runs if all(typical / ALIKE < ns < typical * ALIKE for ns in run.cache_line_ns)]

    def needs_another_turn(self, entry: Entry) -> bool:
        runs = self.runs[entry]
        return not self.usual(runs) and not any(run.error for run in runs)

    def figure(self, entry: Entry, key: str, size: int = 0, op: str = "", path: str = "") -> float | None:
        """The median over the usual runs, or over all if none was usual. None if the entry gave no such figure."""

        def matches(line: dict[str, Any]) -> bool:
            settings = line.get("settings", {})
            same_path = not path or line["path"] == path
            return same_path and settings.get("size", 0) in (size, 0) and settings.get("op", "") in (op, "")

        worked = [run for run in self.runs.get(entry, []) if not run.error]
        values = [line[key] for run in self.usual(worked) or worked for line in run.lines if matches(line)]
        return statistics.median(values) if values else None

    def paths(self, entry: Entry) -> list[str]:
        return sorted({line["path"] for run in self.runs.get(entry, []) for line in run.lines})

    def failures(self) -> list[str]:
        return [
            f"{entry.name}, {entry.job.test} on {entry.job.transport}: {run.error}"
            for entry, runs in self.runs.items()
            for run in runs
            if run.error
        ]

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(entry) | {"runs": [asdict(run) for run in runs]} for entry, runs in self.runs.items()]
