#include "model/grammar.hpp"

#include <llama.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/text.hpp"
#include "model/llguidance.hpp"
#include "model/vocabulary.hpp"

namespace baton::model {
namespace {

/// llguidance lets a token that begins with this come only where a grammar gives its number.
constexpr char special_mark = '\xFF';

/// llguidance aborts on a token of about a thousand bytes. Those that long are runs of one character, and are left out.
constexpr std::size_t max_token_bytes = 512;

/// Tokens that a JSON string may hold, which llguidance then allows all at once. Its own four such sets take more than
/// twice the memory, and are quicker only within 30 characters of a `maxLength`.
constexpr std::array<const char*, 2> slices{R"([^"\\\x00-\x1F\x7F]{1,30})", nullptr};

}  // namespace

struct Grammar::Tokenizer {
    llguidance::Library library;
    std::unique_ptr<llguidance::Tokenizer, void (*)(llguidance::Tokenizer*)> handle;
};

Grammar::Grammar(std::shared_ptr<const Tokenizer> tokenizer, llguidance::Matcher* matcher)
    : tokenizer_(std::move(tokenizer)), matcher_(matcher) {}

Grammar::Grammar(const Grammar& other)
    : Grammar(other.tokenizer_, other.tokenizer_->library.clone_matcher(other.matcher_)) {}

Grammar::~Grammar() { tokenizer_->library.free_matcher(matcher_); }

const std::uint32_t* Grammar::allowed() {
    const llguidance::Library& library = tokenizer_->library;
    return library.matcher_compute_mask(matcher_) == 0 ? library.matcher_get_mask(matcher_) : nullptr;
}

/// A failure sticks, so the next allowed() tells of it.
void Grammar::advance(Token token) { tokenizer_->library.matcher_consume_token(matcher_, token); }

Result<std::shared_ptr<const Grammar::Tokenizer>> Grammars::tokenizer() {
    const std::scoped_lock lock(tokenizer_mutex_);
    if (tokenizer_) return tokenizer_;
    BATON_LET(library, llguidance::load(options_));

    std::string bytes;
    std::vector<std::uint32_t> lengths;
    std::vector<Token> ends;
    for (Token token = 0; token < llama_vocab_n_tokens(vocabulary_); ++token) {
        std::string piece = read_piece(vocabulary_, token);
        const bool is_end = llama_vocab_is_eog(vocabulary_, token);
        if (is_end) ends.push_back(token);
        if (is_end || is_control(vocabulary_, token)) piece.insert(piece.begin(), special_mark);
        if (piece.size() > max_token_bytes) piece.clear();
        bytes += piece;
        lengths.push_back(piece.size());
    }
    if (ends.empty()) return fail(Errc::invalid_argument, "the model has no end token, so no grammar can end");

    const llguidance::TokenizerInit init{.vocab_size = static_cast<std::uint32_t>(lengths.size()),
                                         .tok_eos = ends.front(),
                                         .token_lens = lengths.data(),
                                         .token_bytes = bytes.data(),
                                         .use_approximate_greedy_tokenize_fn = true,
                                         .slices = slices.data(),
                                         .tok_eos_extra = ends.data() + 1,
                                         .tok_eos_extra_count = static_cast<std::uint32_t>(ends.size() - 1)};
    std::array<char, 256> error{};
    llguidance::Tokenizer* handle = library.new_tokenizer_v2(&init, error.data(), error.size());
    if (handle == nullptr) return fail(Errc::internal, "llguidance cannot use the vocabulary: {}", error.data());
    tokenizer_.reset(new Grammar::Tokenizer{library, {handle, library.free_tokenizer}});
    machine::return_free_memory();
    return tokenizer_;
}

std::shared_ptr<const Grammar> Grammars::find(const std::string& text) {
    const std::scoped_lock lock(compiled_mutex_);
    const auto found = compiled_.find(text);
    return found == compiled_.end() ? nullptr : found->second.lock();
}

Result<std::shared_ptr<const Grammar>> Grammars::compile(const std::string& text) {
    if (auto known = find(text)) return known;
    BATON_LET(words, tokenizer());
    llguidance::MatcherInit init;
    words->library.constraint_init_set_defaults(&init, words->handle.get());
    // Either would put users' text in the log.
    init.log_stderr_level = 0;
    init.verbose_errors = false;
    llguidance::Matcher* matcher = words->library.new_matcher(&init, "lark", text.c_str());
    auto grammar = std::make_shared<const Grammar>(words, matcher);
    if (const char* error = words->library.matcher_get_error(matcher)) {
        const std::string_view reason = error;
        return fail(Errc::invalid_argument, "the schema cannot be enforced: {}",
                    printable(reason.substr(0, reason.find('\n'))));
    }
    const std::scoped_lock lock(compiled_mutex_);
    std::erase_if(compiled_, [](const auto& entry) { return entry.second.expired(); });
    compiled_[text] = grammar;
    return grammar;
}

}  // namespace baton::model
