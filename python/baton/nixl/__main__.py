"""Runs a program so that `import nixl` gives Baton, in it and in its child processes."""

import argparse
import os

from baton.nixl._stand_in import FOLDER, stand_in


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m baton.nixl", description=__doc__)
    parser.add_argument("--path", action="store_true", help="print the folder that does the same from PYTHONPATH")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    arguments = parser.parse_args()
    if arguments.path == bool(arguments.command):
        parser.error("give either a command or --path")
    if arguments.path:
        print(FOLDER)
        return
    stand_in()
    try:
        os.execvp(arguments.command[0], arguments.command)
    except OSError as error:
        parser.exit(127, f"error: cannot run {arguments.command[0]}: {error.strerror}\n")


if __name__ == "__main__":
    main()
