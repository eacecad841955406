import json
import os
import subprocess
from pathlib import Path

import pytest

from support.cuda import with_simulated_cuda
from support.libraries import LIBRARIES
from support.servers import PROGRAM


def doctor(*arguments, transports="", environment=os.environ):
    environment = environment | {"BATON_TRANSPORTS": transports, "UCX_MEM_EVENTS": "n"}
    return subprocess.run([PROGRAM, "doctor", *arguments], capture_output=True, text=True, timeout=60, env=environment)


def by_name(done):
    return {transport["name"]: transport for transport in json.loads(done.stdout)["transports"]}


@pytest.fixture(scope="module")
def report():
    done = doctor("--json")
    assert done.returncode == 0, done.stderr
    return done


def test_every_transport_is_listed_with_a_reason(report):
    transports = by_name(report)
    assert all(transport["reason"] for transport in transports.values())
    assert transports["shm"]["available"] is True
    assert transports["tcp"]["available"] is True
    assert all(transports["tcp"]["capabilities"].values())


@pytest.mark.parametrize("name", LIBRARIES)
def test_each_library_is_tried(report, name):
    transport = by_name(report)[name]
    assert transport["available"] is True, transport["reason"]
    assert transport["capabilities"] == {"confidential": False, "guarded": False, "fences_puts": name == "nixl"}


def test_a_missing_library_comes_with_how_to_install_it(tmp_path):
    missing = {f"BATON_{name}_LIBRARY": str(tmp_path / "absent.so") for name in ("UCX", "NIXL")}
    transports = by_name(doctor("--json", environment=os.environ | missing))
    for name, command in {"ucx": "conda install", "nixl": "pip install --no-deps nixl"}.items():
        assert not transports[name]["available"]
        assert "absent.so" in transports[name]["reason"]
        assert command in transports[name]["reason"]


def test_cuda_is_tried_or_says_what_is_missing():
    missing = by_name(doctor("--json", environment=os.environ | {"CUDA_VISIBLE_DEVICES": ""}))["cuda"]
    assert not missing["available"]
    assert "NVIDIA driver" in missing["reason"]
    present = by_name(doctor("--json", environment=with_simulated_cuda()))["cuda"]
    assert present["available"]
    assert "1: Simulated device" in present["reason"]


def test_the_processor_is_among_the_devices(report):
    [processor] = [device for device in json.loads(report.stdout)["devices"] if device["kind"] == "cpu"]
    assert processor["memory_bytes"] > 0


def test_unused_instructions_come_with_advice(report):
    llama = json.loads(report.stdout)["llama_cpp"]
    listed = llama["instructions_used"] + llama["instructions_unused"]
    assert llama["instructions_used"]
    assert ("AVX2" in listed) == ("avx2" in Path("/proc/cpuinfo").read_text().split())
    assert llama["is_native"] == (not llama["instructions_unused"])
    assert ("make build LLAMA_PREFIX=" in llama["advice"]) == (not llama["is_native"])


def test_a_transport_that_is_switched_off_says_so():
    transports = by_name(doctor("--json", transports="tcp"))
    assert transports["tcp"]["available"]
    assert not transports["shm"]["available"]
    assert "BATON_TRANSPORTS" in transports["shm"]["reason"]


def test_it_fails_when_no_transport_works():
    done = doctor("--json", transports="pigeon")
    assert done.returncode == 1
    assert "pigeon" in by_name(done)["tcp"]["reason"]


def test_the_text_says_what_the_json_does(report):
    text = doctor().stdout
    for transport in by_name(report).values():
        assert transport["reason"] in text
    assert "lacks: confidential, guarded, fences_puts" in text
    assert json.loads(report.stdout)["llama_cpp"]["advice"] in text
