import re
from pathlib import Path

import pytest

import baton

ROOT = Path(__file__).parents[2]


def test_importing_loads_neither_the_engine_nor_numpy_until_needed(python):
    script = """
        import sys, baton
        print([name for name in ("baton._core", "numpy", "asyncio") if name in sys.modules])
        baton.Agent().allocate(8)
        print([name for name in ("baton._core", "numpy", "asyncio") if name in sys.modules])
    """
    assert python(script=script).stdout == "[]\n['baton._core']\n"


def test_the_names_that_type_checkers_see_are_those_that_exist():
    declared = set(re.findall(r"import (\w+) as \1", Path(baton.__file__).read_text()))
    assert declared == set(baton.__all__)
    assert all(hasattr(baton, name) for name in declared)


def test_the_stub_lists_what_the_extension_has():
    stub = Path(baton.__file__).with_name("_core.pyi").read_text()
    owners = [baton._core, *(each for each in vars(baton._core).values() if type(each).__name__.startswith("nb_type"))]
    real = {name for owner in owners for name, value in vars(owner).items() if not isinstance(value, type)}
    assert set(re.findall(r"def (?!__)(\w+)", stub)) == {name for name in real if not name.startswith("__")}


def test_transports_are_probed():
    assert "tcp" in {status.name for status in baton.probe_transports() if status.available}


def test_a_transport_says_which_promises_it_cannot_keep():
    assert all(baton.capabilities_of("tcp"))
    assert baton.capabilities_of("shm") == baton.Capabilities(confidential=True, guarded=True, fences_puts=False)
    assert baton.capabilities_of("nixl") == baton.Capabilities(confidential=False, guarded=False, fences_puts=True)
    with pytest.raises(baton.errors.InvalidArgument, match="pigeon"):
        baton.capabilities_of("pigeon")


@pytest.mark.parametrize(("prefill", "decode"), [(2, 4), (4, 1)])
def test_the_tensor_parallel_example_runs(python, prefill, decode):
    done = python(ROOT / "examples/tensor_parallel.py", f"--prefill-ranks={prefill}", f"--decode-ranks={decode}")
    assert done.stdout.count(" pulled heads ") == 4
    assert done.stdout.endswith("every head arrived\n")
