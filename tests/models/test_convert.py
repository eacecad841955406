import json
import random

import gguf
import numpy as np
import pytest
from checkpoints import (
    BYTE_LEVEL,
    CONFIG,
    checkpoint_files,
    random_weights,
    reference_logits,
    tokenizer_json,
    write_checkpoint,
)

from baton.models import ModelError, resolve
from support import tiny_models as tiny
from support.llama_tools import last_logits, tokenize

TEXT = "The runner hands the baton over in the 20 metres where both are at full speed."
LLAMA3_ROPE = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64}
# What transformers divides this model's 16 frequencies by under LLAMA3_ROPE.
LLAMA3_DIVISORS = np.array([1, 1, 1, 1.31614, 2.16638, 3.85532, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Tiny-1.5"


def logit_error(model, weights, rope_divisors=1.0):
    tokens, logits = last_logits(model, TEXT)
    return np.abs(logits - reference_logits(weights, tokens, rope_divisors)).max()


def field(model, key):
    return gguf.GGUFReader(model).get_field(key).contents()


@pytest.mark.parametrize(("weight_type", "tolerance"), [("f32", 1e-4), ("f16", 0.01), ("q8_0", 0.15)])
def test_llama_cpp_computes_the_checkpoints_logits(folder, weight_type, tolerance):
    model = resolve(f"{write_checkpoint(folder)}:{weight_type}")
    assert model.name == f"Tiny-1.5-{weight_type.upper()}.gguf"
    assert gguf.GGUFReader(model).tensors[0].tensor_type.name == weight_type.upper()
    assert logit_error(model, random_weights()) < tolerance


@pytest.mark.parametrize(
    ("config", "divisors"),
    [
        ({"rope_scaling": {"type": "linear", "factor": 4}}, 4),
        ({"rope_scaling": {"rope_type": "llama3"} | LLAMA3_ROPE}, LLAMA3_DIVISORS),
        ({"rope_theta": None, "rope_parameters": {"rope_type": "default", "rope_theta": CONFIG["rope_theta"]}}, 1),
    ],
)
def test_rope_settings(folder, config, divisors):
    assert logit_error(resolve(f"{write_checkpoint(folder, config=config)}:f32"), random_weights(), divisors) < 1e-3


def test_tied_embeddings(folder):
    weights = random_weights()
    del weights["lm_head.weight"]
    with pytest.raises(ModelError, match="lacks the tensor lm_head"):
        resolve(str(write_checkpoint(folder, weights=weights)))
    write_checkpoint(folder, weights=weights, config={"tie_word_embeddings": True})
    assert logit_error(resolve(f"{folder}:f32"), weights) < 1e-4


@pytest.mark.parametrize("storage", [{"dtype": "bfloat16"}, {"dtype": "float16"}, {"shards": 3}])
def test_storage_does_not_change_the_result(tmp_path, storage):
    (tmp_path / "other").mkdir()
    plain = resolve(str(write_checkpoint(tmp_path / "m")))
    stored = resolve(str(write_checkpoint(tmp_path / "other" / "m", **storage)))
    assert stored != plain and stored.read_bytes() == plain.read_bytes()


def test_digits_are_split_only_where_the_tokenizer_does(folder):
    tokenizer = tokenizer_json()
    tokenizer["model"]["vocab"]["42"] = joined = tiny.VOCABULARY_SIZE
    tokenizer["model"]["merges"].append("4 2")
    assert tokenize(resolve(str(write_checkpoint(folder, tokenizer=tokenizer))), "42") == [joined]
    steps = [{"type": "Digits", "individual_digits": True}, BYTE_LEVEL]
    tokenizer["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    assert tokenize(resolve(str(write_checkpoint(folder, tokenizer=tokenizer))), "42") == list(b"42")


def test_start_and_end_tokens(folder):
    start = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<|im_start|>"}}, {"Sequence": {"id": "A"}}],
        "special_tokens": {"<|im_start|>": {"ids": [tiny.IM_START]}},
    }
    write_checkpoint(folder, tokenizer={"post_processor": start}, config={"eos_token_id": [tiny.END_OF_TEXT]})
    model = resolve(str(folder))
    assert tokenize(model, "A<|im_end|>") == [tiny.IM_START, ord("A"), tiny.IM_END]
    assert field(model, "tokenizer.ggml.eos_token_id") == tiny.IM_END
    assert field(model, "tokenizer.ggml.eot_token_id") == tiny.END_OF_TEXT


def test_a_template_file_wins_and_a_changed_folder_is_converted_again(folder):
    assert field(resolve(str(write_checkpoint(folder))), "tokenizer.chat_template") == tiny.CHATML
    (folder / "chat_template.jinja").write_text("{{ 'é' }}", "utf-8")
    assert field(resolve(str(folder)), "tokenizer.chat_template") == "{{ 'é' }}"


def with_tensor(name, values):
    return {"weights": random_weights() | {name: values}}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"config": {"architectures": ["Qwen2ForCausalLM"]}}, "Qwen2ForCausalLM"),
        ({"config": {"rope_scaling": {"rope_type": "yarn", "factor": 4}}}, "yarn"),
        ({"config": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"config": {"hidden_act": "gelu"}}, "gelu"),
        ({"config": {"quantization_config": {"bits": 4}}}, "quantization_config"),
        ({"config": {"eos_token_id": [1, 2, 3]}}, "4 end tokens"),
        ({"tokenizer": tokenizer_json(byte_fallback=True)}, "SentencePiece"),
        ({"tokenizer": tokenizer_json(type="Unigram")}, "Unigram"),
        ({"tokenizer": tokenizer_json(ignore_merges=True)}, "ignore_merges"),
        ({"tokenizer": {"normalizer": {"type": "NFC"}}}, "NFC"),
        ({"tokenizer": {"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}}}, "add_prefix_space"),
        ({"tokenizer": {"post_processor": {"type": "RobertaProcessing"}}}, "RobertaProcessing"),
        ({"tokenizer": {"added_tokens": [{"id": 272, "content": "<x>", "special": True, "lstrip": True}]}}, "lstrip"),
        ({"dtype": "int8"}, "I8"),
        (with_tensor("model.layers.0.self_attn.q_norm.weight", np.ones(4)), "q_norm"),
    ],
)
def test_what_would_be_converted_wrongly_is_refused_by_name(folder, options, named):
    with pytest.raises(ModelError, match=f"(?s){named}.*convert_hf_to_gguf.py"):
        resolve(str(write_checkpoint(folder, **options)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"num_hidden_layers": 2**31}}, "lacks the tensor model.layers.2"),
        ({"config": {"intermediate_size": 96}}, r"shape \(80, 64\).*\(96, 64\)"),
        ({"config": {"hidden_size": "64"}}, "hidden_size"),
        ({"config": {"vocab_size": 100}}, "token id 274"),
        ({"config": {"vocab_size": 2**31}}, "only 275 tokens"),
        (with_tensor("model.norm.weight", np.full(64, np.nan)), "model.norm.weight.*not finite"),
    ],
)
def test_an_inconsistent_checkpoint_leaves_no_model(folder, cache, options, message):
    with pytest.raises(ModelError, match=message):
        resolve(str(write_checkpoint(folder, **options)))
    assert {path.suffix for path in cache.glob("models/*/*")} == {".lock"}


def mutated(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.9:
        key = chance.choice(list(value))
        return value | {key: mutated(value[key], chance)}
    if isinstance(value, list) and value and chance.random() < 0.8:
        return [mutated(value[0], chance), *value[1:]]
    return chance.choice([None, True, -1, 0, 1.5, 2**70, "", "x", "\ud800", [], [[]], {}, {"type": "Sequence"}])


def test_damaged_files_convert_or_give_a_model_error(folder):
    chance = random.Random(0)
    files = checkpoint_files()
    write_checkpoint(folder)
    refused = 0
    for _ in range(150):
        name, content = chance.choice(list(files.items()))
        if name.endswith(".json") and chance.random() < 0.9:
            damaged = json.dumps(mutated(json.loads(content), chance)).encode()
        else:
            at = chance.randrange(min(len(content), 2000))
            damaged = content[:at] + chance.choice([b"", chance.randbytes(1) + content[at + 1 :]])
        (folder / name).write_bytes(damaged)
        try:
            resolve(str(folder))
        except ModelError:
            refused += 1
        (folder / name).write_bytes(content)
    assert refused > 75
