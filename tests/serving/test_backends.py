"""The hand-off on UCX and NIXL."""

import pytest

from support.answers import assert_identical, prompt
from support.libraries import LIBRARIES

DIVIDED = ("--local-prefill=never", "--no-prefix-cache")


@pytest.mark.parametrize("backend", LIBRARIES)
def test_answers_are_identical_and_name_the_back_end(launch, tiny, backend):
    whole = launch.lone_worker(tiny(), "--no-prefix-cache")
    divided = launch.serve(tiny(), *DIVIDED, f"--backend={backend.upper()}")
    assert f"the {backend} back end does not encrypt" in divided.output
    for length in (2, 97, 3000):
        reply = divided.complete(prompt(length))
        assert_identical(reply, whole.complete(prompt(length)))
        assert reply["baton"]["transferred_tokens"] == length - 1
        assert (reply["baton"]["backend"], reply["baton"]["transport"]) == (backend, backend)
    divided.wait_until_idle()
    divided.process.terminate()
    assert divided.process.wait(20) == 0, divided.output


@pytest.mark.parametrize(("transports", "warns"), [("", False), ("tcp", False), ("shm,ucx", True)])
def test_a_library_that_the_environment_names_is_warned_of_too(launch, tiny, transports, warns):
    worker = launch.start("worker", tiny(), "--port=0", env={"BATON_TRANSPORTS": transports}).wait_until_listening()
    assert ("does not encrypt the KV cache or guard its ports" in worker.output) == warns


@pytest.mark.parametrize("backend", ["ucx", "nixl"])
def test_a_missing_library_stops_the_start_and_says_how_to_install_it(launch, tiny, backend, tmp_path):
    absent = {f"BATON_{backend.upper()}_LIBRARY": str(tmp_path / "absent.so")}
    file = tmp_path / "cluster.yaml"
    file.write_text(f"cache_transceiver_config: {{backend: {backend.title()}}}")
    message = launch.start("serve", tiny(), "--port=0", "-c", file, env=absent).failure()
    assert f"cannot load {backend}" in message
    assert f"install {backend.upper()}" in message


def test_workers_on_different_back_ends_fall_back_and_say_why(launch, tiny):
    router = launch.router("--local-prefill=never")
    launch.joined(router, tiny(), "prefill", "--backend=ucx")
    launch.joined(router, tiny(), "decode")
    reply = router.complete(prompt(200))
    assert "no transport in common" in reply["baton"]["fallback"]
