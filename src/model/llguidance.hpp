#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "baton/result.hpp"
#include "model/sandbox.hpp"

/// The part of llguidance's C interface that Baton calls. Its only packaged build is a Python extension, which exports
/// that interface and has no header, so the types are declared here and the library is loaded when first needed.
namespace baton::model::llguidance {

struct Tokenizer;
struct Matcher;

/// LlgTokenizerInitV2.
struct TokenizerInit {
    std::size_t struct_size = sizeof(TokenizerInit);
    std::uint32_t vocab_size = 0;
    std::int32_t tok_eos = 0;
    const std::uint32_t* token_lens = nullptr;
    const char* token_bytes = nullptr;
    const char* tokenizer_json = nullptr;
    bool tokenize_assumes_string = false;
    void (*tokenize_fn)() = nullptr;
    bool use_approximate_greedy_tokenize_fn = false;
    const void* tokenize_user_data = nullptr;
    const char* const* slices = nullptr;
    const std::int32_t* tok_eos_extra = nullptr;
    std::uint32_t tok_eos_extra_count = 0;
};

/// LlgConstraintInit.
struct MatcherInit {
    const Tokenizer* tokenizer = nullptr;
    std::uint32_t log_buffer_level = 0;
    std::uint32_t log_stderr_level = 0;
    bool ff_tokens_ok = false;
    bool backtrack_ok = false;
    std::array<std::uint64_t, 6> limits{};
    bool precompute_large_lexemes = false;
    bool verbose_errors = false;
    std::array<std::uint64_t, 32> for_later_versions{};
};

/// Each is the function of that name with "llg_" in front.
struct Library {
    Tokenizer* (*new_tokenizer_v2)(const TokenizerInit*, char* error, std::size_t error_bytes);
    void (*free_tokenizer)(Tokenizer*);
    void (*constraint_init_set_defaults)(MatcherInit*, const Tokenizer*);
    Matcher* (*new_matcher)(const MatcherInit*, const char* kind, const char* grammar);
    Matcher* (*clone_matcher)(const Matcher*);
    void (*free_matcher)(Matcher*);
    const char* (*matcher_get_error)(Matcher*);
    std::int32_t (*matcher_compute_mask)(Matcher*);
    const std::uint32_t* (*matcher_get_mask)(Matcher*);
    std::int32_t (*matcher_consume_token)(Matcher*, std::int32_t token);
};

/// Loads it for good from where that Python has it. It blocks for a moment. No interpreter runs in this process.
Result<Library> load(const SandboxOptions& options);

/// python/baton/grammars.py.
extern const std::string_view script;

}  // namespace baton::model::llguidance
