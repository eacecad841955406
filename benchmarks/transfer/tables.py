"""Markdown tables, whose cells may be missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from job import KIB, MIB

type Figure = float | None


@dataclass
class Table:
    title: str
    heading: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def markdown(self) -> str:
        lines = [self.heading, ["---"] * len(self.heading), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: Figure, unit: float = 1, suffix: str = "") -> str:
    if value is None:
        return "-"
    scaled = value / unit
    return f"{scaled:.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f}{suffix}"


def gigabytes(value: Figure) -> str:
    return number(value, 1e9)


def size_name(size: int) -> str:
    return f"{size // MIB} MiB" if size % MIB == 0 else f"{size // KIB} KiB" if size % KIB == 0 else f"{size} B"


def ratio(value: Figure, base: Figure) -> Figure:
    return None if value is None or base is None else value / base


def at_least(value: Figure, floor: Figure) -> str:
    return "-" if value is None or floor is None else "yes" if value >= floor else "NO"


def best(figures: Iterable[tuple[Figure, str]], lowest: bool = False) -> tuple[Figure, str]:
    """The best of some named figures."""
    known = sorted((figure, name) for figure, name in figures if figure is not None)
    return known[0 if lowest else -1] if known else (None, "-")
