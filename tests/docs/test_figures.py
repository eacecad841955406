"""`make figures`: the docs' measured tables all come from benchmarks."""

import re
import shutil

import figures
import pytest
from catalogue import BENCHMARKS, Benchmark, Need

TABLE = "| One request at a time | ms |\n|---|--:|\n| \\1 | 7 |\n"


def test_each_figure_has_one_marker_and_each_marker_a_figure():
    markers = [marked[2] for page in figures.pages() for marked in figures.MARKED.finditer(page.read_text())]
    assert sorted(markers) == sorted(f"{name}/{each}" for name in BENCHMARKS for each in BENCHMARKS[name].figures)


@pytest.mark.parametrize("page", figures.pages(), ids=lambda page: page.name)
def test_no_table_of_figures_is_pasted_by_hand(page):
    rest = figures.MARKED.sub("", page.read_text())
    assert "<!-- figure" not in rest and "<!-- end" not in rest
    for table in re.findall(r"(?:^\|.*\n)+", rest, re.MULTILINE):
        measured = re.findall(r"\| [+-]?\d+(?:\.\d+[%x]?|%| of \d+) (?=\|)", table)
        assert len(measured) < 3, table


def test_only_the_named_figures_are_rewritten(tmp_path):
    shutil.copytree(figures.ROOT / "docs", tmp_path / "docs")
    shutil.copy(figures.ROOT / "README.md", tmp_path)
    figures.rewrite("router", f"Noise\n\n{TABLE}\n5 streams\n", tmp_path)
    new = {"router/table": TABLE, "router/crowd": "5 streams\n"}
    for before, after in zip(figures.pages(), figures.pages(tmp_path), strict=True):
        expected = before.read_text()
        for marked in figures.MARKED.finditer(expected):
            expected = expected.replace(marked[0], marked[1] + new.get(marked[2], marked[3]) + marked[4])
        assert after.read_text() == expected


def test_a_heading_stands_for_the_table_under_it():
    assert figures.pick(Benchmark("", 0, {"b": "### B"}), f"### A\n\n| a |\n\n### B\n\n{TABLE}") == {"b": TABLE}


@pytest.mark.parametrize(
    ("benchmark", "outcome"),
    [
        (Benchmark("echo '| 1 |'", 0, {"table": r"\|"}), "rewritten"),
        (Benchmark("exit 1", 0, {}, [Need("a moon", lambda: False)]), "skipped: it needs a moon"),
        (Benchmark("echo '| 1 |'; exit 1", 0, {"table": r"\|"}), "FAILED: `echo"),
        (Benchmark("echo '| 1 |'", 0, {"table": r"\|", "other": "Sum"}), "FAILED: its output has 0"),
    ],
)
def test_only_a_whole_run_changes_a_page(monkeypatch, tmp_path, benchmark, outcome):
    page = tmp_path / "page.md"
    page.write_text("<!-- figure: trial/table -->\n| 0 |\n<!-- end -->\n")
    monkeypatch.setitem(BENCHMARKS, "trial", benchmark)
    monkeypatch.setattr(figures, "OUTPUTS", tmp_path)
    monkeypatch.setattr(figures, "pages", lambda _: [page])
    assert figures.regenerate("trial", None).startswith(outcome)
    assert ("| 1 |" in page.read_text()) == (outcome == "rewritten")
