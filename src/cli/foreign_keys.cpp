#include <ranges>

#include "cli/keys.hpp"

namespace baton::cli {
namespace {

/// These tune TensorRT-LLM's kernels, memory and reports, or do what Baton's links do anyway. None changes an answer.
constexpr std::string_view meaningless =
    "allreduce_strategy attention_dp_config attn_backend backend batch_wait_max_tokens_ratio batch_wait_timeout_iters "
    "batch_wait_timeout_ms cuda_graph_config disable_flashinfer_sampling disable_overlap_scheduler enable_attention_dp "
    "enable_autotuner enable_chunked_prefill enable_iter_perf_stats enable_iter_req_stats enable_layerwise_nvtx_marker "
    "enable_lm_head_tp_in_adp enable_min_latency free_gpu_memory_fraction garbage_collection_gen0_threshold "
    "gen_strip_message_history gen_tokids_ctxbytes gpus_per_node internal_request_auth_key iter_stats_max_iterations "
    "max_retries max_stats_len moe_config moe_expert_parallel_size moe_tensor_parallel_size node_id "
    "num_postprocess_workers num_workers nvfp4_gemm_config orchestrator_type perf_metrics_max_requests print_iter_log "
    "pytorch_backend_config request_stats_max_iterations return_perf_metrics sampler_type schedule_style "
    "scheduler_config server_keep_alive_timeout stream_interval torch_compile_config trust_remote_code use_cuda_graph "
    "cache_transceiver_config.agent_bounce_buffer_enable cache_transceiver_config.agent_bounce_params "
    "cache_transceiver_config.enable_cache_transceiver cache_transceiver_config.kv_cache_bounce_size_mb "
    "cache_transceiver_config.kv_transfer_sender_future_timeout_ms cache_transceiver_config.transceiver_runtime "
    "kv_cache_config.enable_partial_reuse kv_cache_config.event_buffer_max_size "
    "kv_cache_config.free_gpu_memory_fraction kv_cache_config.tokens_per_block kv_cache_config.use_kv_cache_manager_v2 "
    "drop_inflight_requests_on_shutdown serve_graceful_shutdown_timeout_s "
    "disagg_cluster.heartbeat_interval_sec disagg_cluster.minimal_instances "
    "router.max_batch_size router.tokens_per_block router.use_tokens";

}  // namespace

std::vector<ForeignKey> foreign_keys() {
    constexpr std::string_view drafts = "there is no speculative decoding";
    constexpr std::string_view adapters = "there are no LoRA adapters; merge the adapter into the model";
    constexpr std::string_view context = "a prompt is not divided among devices";
    constexpr std::string_view traces = "no traces are exported";
    constexpr std::string_view from_model = "the model's own file decides that";
    constexpr std::string_view headers = "workers are chosen by a prompt's cached prefix, not by headers";
    std::vector<ForeignKey> keys{
        {"disagg_coordinator_url", "routers share workers without a coordinator"},
        {"server_type", "name etcd in the cluster's own file, as disagg_cluster.cluster_uri"},
        {"speculative_config", drafts},
        {"decoding_config", drafts},
        {"enable_lora", adapters, "false"},
        {"lora_config", adapters},
        {"peft_cache_config", adapters},
        {"context_parallel_size", context, "1"},
        {"cp_config", context},
        {"otlp_config", traces},
        {"otlp_traces_endpoint", traces},
        {"dtype", from_model, "auto"},
        {"tokenizer", from_model},
        {"custom_tokenizer", from_model},
        {"model_kwargs", from_model},
        {"quant_config", from_model},
        {"sparse_attention_config", from_model},
        {"reasoning_parser", from_model},
        {"kv_cache_config.max_attention_window", from_model},
        {"kv_cache_config.max_gpu_total_bytes", "the cache is sized by kv_cache_config.max_tokens", "0"},
        {"max_input_len", "only max_seq_len limits a prompt"},
        {"max_beam_width", "there is no beam search", "1"},
        {"guided_decoding_backend", "llguidance enforces all grammars", "llguidance"},
        {"allow_request_chat_template", "a request cannot bring its own template", "false"},
        {"bounded_replay_on_generation", "every worker loads the whole model", "false"},
        {"pp_partition", "tensor_split divides the layers"},
        {"kv_connector_config", "the KV cache has no outside store"},
        {"perf_metrics_output_dir", "no files of metrics are written"},
        {"conversation_affinity_header_for_subagents", headers},
        {"subagent_affinity_scope", headers},
        {"cache_transceiver_config.transfer_dtype", "the cache travels as it is kept; see kv_cache_config.dtype"},
        {"slurm",
         "this file is for a script that submits jobs; give its ctx and gen settings as context_servers and "
         "generation_servers"},
        {"env_overrides", "a file cannot set the environment"},
    };
    for (const auto name : meaningless | std::views::split(' ')) keys.push_back({std::string_view(name)});
    return keys;
}

}  // namespace baton::cli
