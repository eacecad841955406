"""`baton eval` passes a divided server against an undivided one, and fails it once its hand-offs are damaged."""

import json
import random
import string

from support.divided import Divided
from support.evaluation import evaluate, write_mmlu

COUNT = 60


def test_a_sound_hand_off_is_identical_and_a_damaged_one_fails(launch, tiny, tmp_path):
    whole = launch.lone_worker(tiny(), "--no-prefix-cache")
    divided = Divided(launch, tiny(), "--no-prefix-cache")
    chance = random.Random(1)
    rows = [["".join(chance.choices(string.ascii_lowercase, k=40)) for _ in range(5)] for _ in range(COUNT)]
    only_letters = json.dumps({"logit_bias": {ord(letter): 100 for letter in "ABCD"}})
    flags = ("--data=.", "--shots=0", "--max-tokens=1", f"--extra-body={only_letters}")

    # A random model knows nothing, so the key is made from what it answers undivided.
    write_mmlu(tmp_path, "test", "noise", [[*row, "A"] for row in rows])
    saved, _ = evaluate(tmp_path, "mmlu", whole, *flags)
    pairs = zip(saved["questions"], saved["servers"][0]["answers"], strict=True)
    key = {question["text"].split()[0]: reply["answer"] for question, reply in pairs}
    write_mmlu(tmp_path, "test", "noise", [[*row, key[row[0]]] for row in rows])

    saved, _ = evaluate(tmp_path, "mmlu", whole, divided.router, *flags, "--min-identical=100")
    assert saved["comparison"]["identical"] == COUNT
    assert [(server["right"], server["remote_prefills"]) for server in saved["servers"]] == [(COUNT, 0), (COUNT, COUNT)]

    divided.swap_embeddings(range(256))
    saved, printed = evaluate(tmp_path, "mmlu", whole, divided.router, *flags, status=1)
    assert "significantly below the first" in printed
    assert saved["comparison"]["identical"] == COUNT - saved["comparison"]["lost"]
