"""How much memory a process and its descendants hold."""

import re
from collections import Counter
from pathlib import Path

MAPPING = re.compile(r"^\w+-\w+ \S+ \w+ \S+ (\d+).*?^Rss: +(\d+).*?^Anonymous: +(\d+)", re.MULTILINE | re.DOTALL)


def family(pid: int) -> list[int]:
    children = (child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split())
    return [pid, *(member for child in children for member in family(int(child)))]


def resident_mib(pid: int) -> float:
    """A file that several of them map, such as a library, counts once, with the most that any of them holds of it."""
    own_kib = 0
    file_kib: Counter[str] = Counter()
    for member in family(pid):
        mapped: Counter[str] = Counter()
        for inode, resident, anonymous in MAPPING.findall(Path(f"/proc/{member}/smaps").read_text()):
            own_kib += int(anonymous)
            mapped[inode] += int(resident) - int(anonymous)
        file_kib |= mapped
    return (own_kib + file_kib.total()) / 1024
