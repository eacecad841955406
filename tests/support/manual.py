"""The pages of the manual, and their fenced blocks.

A comment on the line before a block says what the tests do with it. With none, `sh` and `python` blocks are run.

    <!-- not run: REASON -->    Only parsed, with the flags of its `baton` commands.
    <!-- file: NAME -->         Saved under that name for the blocks that follow.
    <!-- from: PATH -->         Its lines must stand in that file, which other tests build and run.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^(?:<!-- (not run|file|from): (.+) -->\n)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)


@dataclass
class Block:
    mark: str
    detail: str
    language: str
    text: str

    def lines(self):
        return [line for line in self.text.replace("\\\n", "").splitlines() if line]


def blocks(page):
    return [Block(*groups) for groups in FENCED.findall(PAGES[page].read_text())]


def to_run(page, language):
    return [block for block in blocks(page) if block.language == language and not block.mark]


def baton_arguments(line):
    """What a line of shell gives to `baton`, or None if it does not run it."""
    words = [word for word in shlex.split(line, comments=True) if word != "&"]
    found = re.match(r"(?:\w+=\S* )*(?:mpirun -n \d+ )?(?:\S*/)?baton ", " ".join(words))
    return words[found[0].count(" ") :] if found else None
