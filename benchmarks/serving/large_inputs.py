"""Times each command, endpoint and API on a small input, a usual one, and ten times that.

Growth is the large input's time over the usual one's, so work in proportion to the input shows as 10 or less. Models
are tiny or mocks, so that their time hides none of Baton's.
"""

import argparse

from common import launcher
from sizes import commands, crowds, endpoints, spans
from sizes.growth import print_table

PARTS = {
    "start-up": commands.start_up,
    "files": commands.files,
    "prompts": endpoints.prompts,
    "answers": endpoints.answers,
    "queue": crowds.queue,
    "cache": crowds.cache,
    "spans": spans.cases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="all of them if left out")
    parser.add_argument("--only", default="", help="leave out the rows whose names lack this text")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        with launcher() as launch:
            print_table(part, (case for case in PARTS[part](launch) if arguments.only in case.name))


if __name__ == "__main__":
    main()
