"""The transports that run on another library, as parameters of a test."""

import os

import pytest

_NO_NIXL = pytest.mark.skipif("BATON_NIXL_LIBRARY" not in os.environ, reason="`make test` installs NIXL and names it")
LIBRARIES = ["ucx", pytest.param("nixl", marks=_NO_NIXL)]
