"""Times each command, endpoint and API on a small input, a usual one, and ten times that.

Growth is the large input's time over the usual one's, so work in proportion to the input shows as 10 or less. Models
are tiny or mocks, so that their time hides none of Baton's.
"""

import argparse

from common import launcher
from sizes import commands, crowds, endpoints, spans
from sizes.growth import print_case, print_header

PARTS = {
    "start-up": commands.start_up,
    "files": commands.files,
    "prompts": endpoints.prompts,
    "answers": endpoints.answers,
    "queue": crowds.queue,
    "cache": crowds.cache,
    "spans": spans.cases,
}
# How the names of the rows in the docs begin.
BRIEF = (
    *(
        "`baton --version`",
        "`baton worker`",
        "`baton serve`",
        "`baton bench`, mooncake",
        "`baton bench report`",
        "`baton eval",
    ),
    *("`/tokenize`", "Render and tokenise", "The same: tools", "First token", "Route a chat that"),
    *(
        "A streamed tool call",
        "10,000 tokens",
        "Requests at once",
        "C++, a list",
        "Python, an array",
        "`baton.nixl`, arrays",
    ),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="all of them if left out")
    parser.add_argument("--brief", action="store_true", help="only the rows that the docs show")
    arguments = parser.parse_args()
    print_header()
    for part in arguments.parts or PARTS:
        with launcher() as launch:
            for case in PARTS[part](launch):
                if not arguments.brief or case.name.startswith(BRIEF):
                    print_case(case)


if __name__ == "__main__":
    main()
