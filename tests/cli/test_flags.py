"""What every command has in common. Nothing here gets past parsing."""

import re
import shlex

import pytest

from support.flags import baton, complaint


def helps(*command):
    text = baton(*command, "--help").stdout
    yield command, text
    for listed in re.findall(r"^SUBCOMMANDS:\n((?: .*\n)+)", text, re.MULTILINE):
        for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
            yield from helps(*command, name)


def test_every_command_has_examples_that_it_accepts():
    found = dict(helps())
    assert {(), ("serve",), ("bench", "report")} <= found.keys()
    for command, text in found.items():
        assert text.count("\nExamples:\n") == 1, command
        examples = [shlex.split(line) for line in re.findall(r" baton (.*)", text.partition("\nExamples:\n")[2])]
        assert examples, command
        for example in examples:
            assert tuple(example[: len(command)]) == command
            assert complaint(*example) is None, example


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("router --port 80,00", "without commas"),
        ("router --port ''", "not a number"),
        ("serve --prefill 1,2", "without commas"),
        ("worker --gap-budget 12,5", "without commas"),
        ("worker --handoff-timeout nan", "not a number"),
        ("worker --tensor-split 1,NaN", "not a number"),
        ("perf kv_blocks --pool 1,5MiB", "without commas"),
        ("bench --top-p 0,5", "without commas"),
        ("bench --top-p 0_5", "not from 0 to 1"),
        ("bench sweep --request-rate nan", "not a number"),
        ("worker --threads 0600", "600 not in range"),
    ],
)
def test_a_number_is_never_read_as_another(line, cause):
    assert cause in complaint(*shlex.split(line))


@pytest.mark.parametrize("line", ["worker --tensor-split 3,1", "bench --request-rate inf --seed 08 --top-p 0.5"])
def test_lists_and_plain_numbers_pass(line):
    assert complaint(*line.split()) is None


@pytest.mark.parametrize("command", ["serve", "bench", "eval"])
def test_help_shows_no_key(command):
    text = baton(command, "--help", BATON_API_KEY="sesame", OPENAI_API_KEY="sesame").stdout
    assert "_API_KEY" in text and "sesame" not in text
