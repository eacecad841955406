"""The manual's links, and the flags that it names."""

import re
import subprocess

import pytest

from support.flags import baton
from support.llama_tools import tool_command
from support.manual import FENCED, PAGES, ROOT

WITH_LINKS = [*PAGES.values(), ROOT / "CHANGELOG.md", ROOT / "benchmarks/transfer/README.md"]


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def flags_of(*commands):
    return flags("".join(baton(*command.split(), "--help").stdout for command in commands))


def section(page, title):
    return prose(PAGES[page]).partition(f"\n## {title}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("page", WITH_LINKS, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", section("README.md", "Docs"))) == PAGES.keys() - {"README.md"}


def test_the_settings_are_the_flags_of_serve_worker_and_router():
    assert flags(section("configuration.md", "Flags")) == flags_of("serve", "worker", "router") - {"--help", "--config"}


def test_the_settings_have_every_variable():
    sources = (ROOT / "src/base/environment.cpp", ROOT / "python/baton/nixl/_config.py")
    read = {name for source in sources for name in re.findall(r'"(BATON_\w+)"', source.read_text())}
    assert set(re.findall(r"BATON_\w+", section("configuration.md", "Variables"))) == read


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_prose_have_real_flags(page):
    for command, rest in re.findall(r"`baton ([a-z]+(?: sweep| report| compare)?)([^`]*--[^`]*)`", prose(PAGES[page])):
        assert flags(rest) <= flags_of(command), f"baton {command}{rest}"


def test_both_sides_of_the_table_for_llama_server_are_real():
    rows = re.findall(r"^\| (`--[^|]*)\|([^|]*)\|", section("coming-from.md", "llama-server"), re.MULTILINE)
    theirs, ours = (flags(" ".join(column)) for column in zip(*rows, strict=True))
    assert theirs <= flags(subprocess.check_output(tool_command("llama-server", "--help"), text=True))
    assert ours <= flags_of("serve")
