"""The parts that tiny models are built from. Each adds its random tensors, and the settings that describe them."""

import numpy as np

WIDTH = 128
FEED_FORWARD = 128
HEADS = 4
KV_HEADS = 2
HEAD_SIZE = WIDTH // HEADS
LATENT = 64
EXPERTS = 4
EXPERT_FEED_FORWARD = 32
SSM_HEADS = 4
SSM_INNER = 2 * WIDTH
SSM_STATE = 16
SSM_KERNEL = 4

# Attention scores get a deviation of this gain squared. Much less averages a long context away; much more
# looks at a single position.
QUERY_KEY_GAIN = 1.6
# Lets what comes from the context outweigh the last token's own embedding.
CONTEXT_GAIN = 3.0
# Rounding can swap two experts that nearly tie. With a router this sure of its first, the second counts for little.
ROUTER_GAIN = 6.0


def _decay_rates(count):
    """For parts of a recurrent state that forget over two tokens to ten thousand."""
    return -np.geomspace(0.5, 1e-4, count, dtype=np.float32)


class Builder:
    """Collects a model's tensors and settings. Names are within the current layer and the architecture."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.tensors = {}
        self.settings = {"attention.head_count": HEADS, "feed_forward_length": FEED_FORWARD}
        self.kv_heads = []
        self.prefix = ""

    def begin_layer(self, layer):
        self.prefix = f"blk.{layer}."
        self.kv_heads.append(0)
        self.norm("attn_norm")

    def add(self, name, values):
        self.tensors[self.prefix + name] = np.asarray(values, np.float32)

    def normal(self, *shape, gain=1.0):
        return self.random.standard_normal(shape, dtype=np.float32) * (gain / shape[-1] ** 0.5)

    def matrix(self, name, *shape, gain=1.0):
        self.add(f"{name}.weight", self.normal(*shape, gain=gain))

    def norm(self, name, shape=WIDTH, gain=1.0):
        self.add(f"{name}.weight", np.full(shape, gain))

    def attention(self, *, gated=False):
        self.kv_heads[-1] = KV_HEADS
        self.matrix("attn_q", 2 * WIDTH if gated else WIDTH, WIDTH, gain=QUERY_KEY_GAIN)
        self.matrix("attn_k", KV_HEADS * HEAD_SIZE, WIDTH, gain=QUERY_KEY_GAIN)
        self.matrix("attn_v", KV_HEADS * HEAD_SIZE, WIDTH)
        self.matrix("attn_output", WIDTH, WIDTH, gain=CONTEXT_GAIN)

    def attention_biases(self):
        for name, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS)):
            self.add(f"attn_{name}.bias", self.normal(heads * HEAD_SIZE))

    def query_key_norms(self):
        self.norm("attn_q_norm", HEAD_SIZE, QUERY_KEY_GAIN)
        self.norm("attn_k_norm", HEAD_SIZE, QUERY_KEY_GAIN)

    def latent_attention(self):
        """The cache holds one latent vector and one rotated key for all heads, and no values."""
        self.kv_heads[-1] = 1
        self.settings |= {
            "attention.q_lora_rank": LATENT,
            "attention.kv_lora_rank": LATENT,
            "attention.key_length": LATENT + HEAD_SIZE,
            "attention.value_length": LATENT,
            "attention.key_length_mla": 2 * HEAD_SIZE,
            "attention.value_length_mla": HEAD_SIZE,
            "rope.dimension_count": HEAD_SIZE,
        }
        self.matrix("attn_q_a", LATENT, WIDTH)
        self.norm("attn_q_a_norm", LATENT)
        self.matrix("attn_q_b", HEADS * 2 * HEAD_SIZE, LATENT, gain=QUERY_KEY_GAIN**2)
        self.matrix("attn_kv_a_mqa", LATENT + HEAD_SIZE, WIDTH)
        self.norm("attn_kv_a_norm", LATENT)
        self.matrix("attn_k_b", HEADS, LATENT, HEAD_SIZE)
        self.matrix("attn_v_b", HEADS, HEAD_SIZE, LATENT)
        self.matrix("attn_output", WIDTH, WIDTH, gain=CONTEXT_GAIN)

    def feed_forward(self, norm="ffn_norm"):
        self.norm(norm)
        self._gated_network("", FEED_FORWARD)

    def experts(self, norm="ffn_norm"):
        """Each token uses two routed experts and a shared one."""
        self.settings |= {
            "expert_count": EXPERTS,
            "expert_used_count": 2,
            "expert_shared_count": 1,
            "expert_feed_forward_length": EXPERT_FEED_FORWARD,
            "expert_shared_feed_forward_length": EXPERT_FEED_FORWARD,
            "expert_weights_scale": 1.0,
            "leading_dense_block_count": 0,
        }
        self.norm(norm)
        self.matrix("ffn_gate_inp", EXPERTS, WIDTH, gain=ROUTER_GAIN)
        self._gated_network("_exps", EXPERT_FEED_FORWARD, EXPERTS)
        self._gated_network("_shexp", EXPERT_FEED_FORWARD)

    def _gated_network(self, suffix, inner, *count):
        self.matrix(f"ffn_gate{suffix}", *count, inner, WIDTH)
        self.matrix(f"ffn_up{suffix}", *count, inner, WIDTH)
        self.matrix(f"ffn_down{suffix}", *count, WIDTH, inner)

    def _recurrent_shape(self, inner, state, rank=SSM_HEADS):
        self.settings |= {
            "ssm.conv_kernel": SSM_KERNEL,
            "ssm.inner_size": inner,
            "ssm.state_size": state,
            "ssm.time_step_rank": rank,
            "ssm.group_count": 1,
        }

    def _convolution(self, channels):
        self.matrix("ssm_conv1d", channels, SSM_KERNEL)
        self.add("ssm_conv1d.bias", np.zeros(channels))

    def mamba(self):
        rank = 32  # The shortest row that can be quantised.
        self._recurrent_shape(SSM_INNER, SSM_STATE, rank)
        self.matrix("ssm_in", 2 * SSM_INNER, WIDTH)
        self._convolution(SSM_INNER)
        self.matrix("ssm_x", rank + 2 * SSM_STATE, SSM_INNER)
        self.matrix("ssm_dt", SSM_INNER, rank)
        self.add("ssm_dt.bias", np.zeros(SSM_INNER))
        self.add("ssm_a", np.tile(_decay_rates(SSM_STATE), (SSM_INNER, 1)))
        self.add("ssm_d", np.ones(SSM_INNER))
        self.matrix("ssm_out", WIDTH, SSM_INNER, gain=0.2)

    def mamba2(self):
        self._recurrent_shape(SSM_INNER, SSM_STATE)
        convolved = SSM_INNER + 2 * SSM_STATE
        self.matrix("ssm_in", SSM_INNER + convolved + SSM_HEADS, WIDTH)
        self._convolution(convolved)
        self.add("ssm_dt.bias", np.zeros(SSM_HEADS))
        self.add("ssm_a", _decay_rates(SSM_HEADS).reshape(-1, 1))
        self.add("ssm_d", np.ones((SSM_HEADS, 1)))
        self.norm("ssm_norm", (1, SSM_INNER))
        self.matrix("ssm_out", WIDTH, SSM_INNER)

    def delta_net(self):
        self._recurrent_shape(WIDTH, HEAD_SIZE)
        convolved = WIDTH + 2 * HEAD_SIZE
        self.matrix("attn_qkv", convolved, WIDTH)
        self.matrix("attn_gate", WIDTH, WIDTH)
        self.matrix("ssm_conv1d", convolved, SSM_KERNEL)
        self.matrix("ssm_ba", 2 * SSM_HEADS, WIDTH)
        self.add("ssm_dt.bias", np.zeros(SSM_HEADS))
        self.add("ssm_a", _decay_rates(SSM_HEADS))
        self.norm("ssm_norm", HEAD_SIZE)
        self.matrix("ssm_out", WIDTH, WIDTH)
