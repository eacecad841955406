import pytest

from baton.models import ModelError
from baton.models.choice import Checkpoint, Gguf, choose

GIB = 1 << 30
SPLIT = ("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf")


@pytest.mark.parametrize(
    ("names", "size", "wanted", "chosen"),
    [
        (["m-fp16.gguf", "m-q4_k_m.gguf", "m-q8_0.gguf"], GIB, None, ["m-q8_0.gguf"]),
        (["m-fp16.gguf", "m-q4_k_m.gguf", "m-q8_0.gguf"], 8 * GIB, None, ["m-q4_k_m.gguf"]),
        (["m-fp16.gguf", "m-BF16.gguf"], GIB, "f16", ["m-fp16.gguf"]),
        (["m.Q4_0.gguf", "m.Q4_0_4_4.gguf", "m.IQ4_NL.gguf"], GIB, "q4_0", ["m.Q4_0.gguf"]),
        (["m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf"], GIB, None, ["m-Q4_K_M.gguf"]),
        (["mmproj-m-Q8_0.gguf", "imatrix.gguf", "m-F16.gguf"], GIB, None, ["m-F16.gguf"]),
        (["a-Q8_0.gguf", "b-Q8_0.gguf"], GIB, "b-Q8_0.gguf", ["b-Q8_0.gguf"]),
        (["model.gguf", "model.safetensors"], GIB, None, ["model.gguf"]),
        ([*SPLIT, "m-Q4_K_M.gguf"], GIB, None, SPLIT),
        ([*SPLIT, "m-Q4_K_M.gguf"], GIB + 1, None, ["m-Q4_K_M.gguf"]),
        ([*SPLIT, "Q8_0/m-Q8_0.gguf"], GIB, "Q8_0", ["Q8_0/m-Q8_0.gguf"]),
    ],
)
def test_choice_among_ggufs(names, size, wanted, chosen):
    assert choose("repo", dict.fromkeys(names, size), wanted) == Gguf(tuple(chosen))


def test_a_type_that_no_gguf_has_is_converted_from_only_the_files_needed():
    names = ["m-Q8_0.gguf", "config.json", "model.safetensors", "consolidated.safetensors", "onnx/config.json"]
    assert choose("repo", dict.fromkeys(names, 1), "f32") == Checkpoint(("config.json",), ("model.safetensors",), "F32")


@pytest.mark.parametrize(
    ("names", "wanted", "message"),
    [
        (["a-Q8_0.gguf", "b-Q8_0.gguf"], None, "several models.*repo:a-Q8_0.gguf"),
        (["m-Q8_0.gguf", "m-Q2_K.gguf"], "Q5_0", "Q5_0. Choose from: Q2_K, Q8_0"),
        (["model.safetensors"], "Q4_K_M", "Choose from: F16, F32, Q8_0"),
        (SPLIT[1:], None, "lacks Q8_0/m-Q8_0-00001-of-00002.gguf"),
        (["pytorch_model.bin", "mmproj-F16.gguf"], None, "neither"),
    ],
)
def test_refusals_say_what_there_is(names, wanted, message):
    with pytest.raises(ModelError, match=message):
        choose("repo", dict.fromkeys(names, 1), wanted)
