"""With this folder on PYTHONPATH, `nixl` and its modules are those of `baton.nixl`."""

import importlib
import sys

for _suffix in ("._api", "._bindings", "._utils", ".logging", ""):
    sys.modules[f"nixl{_suffix}"] = importlib.import_module(f"baton.nixl{_suffix}")
