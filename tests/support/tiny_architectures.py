"""How each of llama.cpp's architectures puts a layer together. Those with two kinds of layer alternate them."""

from support.tiny_blocks import HEAD_SIZE, SSM_HEADS, WIDTH

SLIDING_WINDOW = 64


def _llama(model, _even):
    model.attention()
    model.feed_forward()


def _qwen2(model, even):
    _llama(model, even)
    model.attention_biases()


def _qwen3(model, even):
    _llama(model, even)
    model.query_key_norms()


def _deepseek(model, _even):
    model.attention()
    model.experts()


def _deepseek2(model, _even):
    model.latent_attention()
    model.experts()


def _ernie(model, even):
    _deepseek(model, even)
    model.settings["interleave_moe_layer_step"] = 1


def _gemma3(model, even):
    _qwen3(model, even)
    model.norm("post_attention_norm")
    model.norm("post_ffw_norm")
    model.settings |= {"attention.sliding_window": SLIDING_WINDOW, "attention.sliding_window_pattern": 2}


def _mamba(model, _even):
    model.mamba()


def _mamba2(model, _even):
    model.mamba2()


def _granite(model, even):
    (model.mamba2 if even else model.attention)()
    model.feed_forward()
    model.settings["rope.scaling.finetuned"] = True  # This architecture's switch for RoPE.


def _qwen3_next(model, even):
    if even:
        model.delta_net()
    else:
        model.attention(gated=True)
        model.query_key_norms()
    model.experts(norm="post_attention_norm")
    model.matrix("ffn_gate_inp_shexp", WIDTH)
    model.settings["full_attention_interval"] = 2


def _multimodal_rope(model):
    model.settings |= {"rope.dimension_count": HEAD_SIZE, "rope.dimension_sections": [6, 5, 5, 0]}


def _qwen2_vl(model, even):
    _qwen2(model, even)
    _multimodal_rope(model)


def _qwen35(model, even):
    if even:
        model.delta_net()
        del model.tensors[f"{model.prefix}ssm_ba.weight"]
        for name in ("ssm_beta", "ssm_alpha"):
            model.matrix(name, SSM_HEADS, WIDTH)
    else:
        model.attention(gated=True)
        model.query_key_norms()
    model.feed_forward(norm="post_attention_norm")
    model.settings["full_attention_interval"] = 2
    _multimodal_rope(model)


LAYERS = {
    "llama": _llama,
    "qwen2": _qwen2,
    "qwen3": _qwen3,
    "deepseek": _deepseek,
    "deepseek2": _deepseek2,
    "ernie4_5-moe": _ernie,
    "gemma3": _gemma3,
    "mamba": _mamba,
    "mamba2": _mamba2,
    "granitehybrid": _granite,
    "qwen3next": _qwen3_next,
}
# These two differ from the others only where there is an image.
ALL_LAYERS = LAYERS | {"qwen2vl": _qwen2_vl, "qwen35": _qwen35}
