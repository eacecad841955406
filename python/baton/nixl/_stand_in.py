"""Makes `import nixl` give this package."""

import os
import sys
from pathlib import Path

FOLDER = str(Path(__file__).parent / "path")


def stand_in() -> None:
    """From now on `import nixl` gives Baton, in this process and in the Python processes that it starts."""
    if "nixl" in sys.modules and sys.modules["nixl"].__name__ != __package__:
        raise RuntimeError("NIXL itself is already imported; call stand_in() before anything imports it")
    sys.path.insert(0, FOLDER)
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = FOLDER + os.pathsep + inherited if inherited else FOLDER
