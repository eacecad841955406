#include "model/vocabulary.hpp"

#include <ggml-cpp.h>
#include <llama-cpp.h>
#include <unistd.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "model/backend.hpp"
#include "model/byte_pairs.hpp"
#include "model/special_tokens.hpp"

namespace baton::model {
namespace {

using Utf8 = boost::nowide::utf::utf_traits<char>;

/// Text is counted in blocks of this size before it is tokenised whole, if it looks too long.
constexpr std::size_t probe_bytes = 16 << 10;
constexpr std::size_t generous_bytes_per_token = 8;
constexpr std::size_t tokens_gained_per_cut = 16;

/// llama.cpp splits words for some BPE vocabularies with std::regex, which recurses for each character of a word.
constexpr std::size_t max_word_bytes = 4 << 10;

/// The first `count` bytes, and the rest of a character that they end in.
std::string_view whole_characters(std::string_view text, std::size_t count) {
    while (count < text.size() && Utf8::is_trail(text[count])) ++count;
    return text.substr(0, count);
}

/// Whether no vocabulary's pattern for a word runs from the byte before `at` far into what follows. Some go on through
/// Unicode's spaces, and some through line breaks and slashes.
bool starts_word(std::string_view text, std::size_t at) {
    if (text[at - 1] != ' ' && text[at - 1] != '\n' && text[at - 1] != '\t') return false;
    auto next = text.begin() + at;
    const auto code = Utf8::decode(next, text.end());
    return code > ' ' && code != '/' && code != 0x85 && code != 0xA0 && code != 0x1680 && code != 0x3000 &&
           (code < 0x2000 || code > 0x205F);
}

/// All of `text`, or its start if it goes too long without a new word.
std::string_view up_to_long_word(std::string_view text) {
    for (std::size_t at = 1, word = 0; at < text.size(); ++at) {
        if (starts_word(text, at)) word = at;
        if (at - word == max_word_bytes) return whole_characters(text, at);
    }
    return text;
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

Result<llama_model_ptr> load_without_weights(FILE* file) {
    llama_model_params parameters = llama_model_default_params();
    parameters.vocab_only = true;
    parameters.use_mmap = false;
    // With no devices named, llama.cpp would open every GPU to ask for its free memory.
    ggml_backend_dev_t end_of_devices = nullptr;
    parameters.devices = &end_of_devices;
    llama_model_ptr model(llama_model_load_from_file_ptr(file, parameters));
    if (!model) return fail(Errc::invalid_argument, "cannot load the model's vocabulary: {}", take_backend_errors());
    return model;
}

}  // namespace

std::string read_piece(const llama_vocab* vocab, Token token) {
    std::string piece(-llama_token_to_piece(vocab, token, nullptr, 0, 0, true), '\0');
    llama_token_to_piece(vocab, token, piece.data(), static_cast<int>(piece.size()), 0, true);
    return piece;
}

bool is_control(const llama_vocab* vocab, Token token) {
    return (llama_vocab_get_attr(vocab, token) & (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN)) != 0;
}

struct Vocabulary::State {
    const llama_model* model = nullptr;
    llama_model_ptr own_model;  ///< Null if `model` is borrowed.
    const llama_vocab* vocab = llama_model_get_vocab(model);
    std::vector<std::string> pieces;
    std::vector<bool> is_special;
    std::vector<Token> end_tokens;
    SpecialTokens special_tokens;
    std::optional<BytePairs> byte_pairs;

    void index_tokens() {
        pieces.reserve(llama_vocab_n_tokens(vocab));
        for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
            const auto has = [&](int attributes) { return (llama_vocab_get_attr(vocab, token) & attributes) != 0; };
            const bool control = is_control(vocab, token);
            pieces.push_back(read_piece(vocab, token));
            is_special.push_back(control);
            if (llama_vocab_is_eog(vocab, token)) end_tokens.push_back(token);
            if (!control && !has(LLAMA_TOKEN_ATTR_USER_DEFINED)) continue;
            special_tokens.add(text_of(token), {.token = token,
                                                .is_control = control,
                                                .strips_left = has(LLAMA_TOKEN_ATTR_LSTRIP),
                                                .strips_right = has(LLAMA_TOKEN_ATTR_RSTRIP)});
        }
    }

    [[nodiscard]] std::string_view text_of(Token token) const {
        return token == LLAMA_TOKEN_NULL ? "" : llama_vocab_get_text(vocab, token);
    }

    void append_plain(std::string_view text, std::vector<Token>& tokens) const {
        if (byte_pairs && byte_pairs->append(text, tokens)) return;
        while (!text.empty()) {
            const std::string_view part =
                llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_BPE ? up_to_long_word(text) : text;
            text.remove_prefix(part.size());
            const std::size_t start = tokens.size();
            const auto length = static_cast<int>(part.size());
            // A negative count is the room that it needs.
            int count = -(length + 1);
            while (count < 0) {
                tokens.resize(start - count);
                // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `length` goes with it.
                count = llama_tokenize(vocab, part.data(), length, &tokens[start], -count, false, false);
            }
            tokens.resize(start + count);
        }
    }

    [[nodiscard]] bool surely_exceeds(std::string_view text, std::size_t room) const {
        if (text.size() <= probe_bytes + room * generous_bytes_per_token) return false;
        std::vector<Token> tokens;
        while (!text.empty() && tokens.size() <= room) {
            const std::string_view block = whole_characters(text, probe_bytes);
            text.remove_prefix(block.size());
            append_plain(block, tokens);
            room += tokens_gained_per_cut;
        }
        return tokens.size() > room;
    }
};

Result<std::string> read_metadata(const std::filesystem::path& path) {
    start_backend();
    if (access(path.c_str(), R_OK) != 0) return fail_errno("cannot read the model " + path.string());
    const gguf_context_ptr file(gguf_init_from_file(path.c_str(), {.no_alloc = true, .ctx = nullptr}));
    if (!file) {
        return fail(Errc::invalid_argument, "{} is damaged, or is no GGUF file: {}", path.string(),
                    take_backend_errors());
    }
    const gguf_context_ptr metadata(gguf_init_empty());
    gguf_set_kv(metadata.get(), file.get());
    // These describe the tensors' place in files, and would send the loader looking for them.
    for (const char* key : {"split.no", "split.count", "split.tensors.count", GGUF_KEY_GENERAL_ALIGNMENT}) {
        gguf_remove_key(metadata.get(), key);
    }
    std::string bytes(gguf_get_meta_size(metadata.get()), '\0');
    gguf_get_meta_data(metadata.get(), bytes.data());
    return bytes;
}

Result<std::shared_ptr<const Vocabulary>> Vocabulary::load(std::string_view metadata, const llama_model* loaded) {
    start_backend();
    const File file(fmemopen(const_cast<char*>(metadata.data()), metadata.size(), "r"), std::fclose);
    if (!file) return fail_errno("cannot open the model's metadata");
    BATON_LET(own, loaded == nullptr ? load_without_weights(file.get()) : nullptr);
    auto state = std::make_unique<State>(own ? own.get() : loaded, std::move(own));
    if (llama_vocab_type(state->vocab) == LLAMA_VOCAB_TYPE_NONE) {
        return fail(Errc::invalid_argument, "the model has no vocabulary");
    }
    state->index_tokens();
    // llama.cpp does not give out the merges that it has read.
    const gguf_context_ptr keys(
        std::fseek(file.get(), 0, SEEK_SET) == 0 ? gguf_init_from_file_ptr(file.get(), {.no_alloc = true}) : nullptr);
    if (keys) state->byte_pairs = BytePairs::read(*keys, *state->vocab, state->pieces);
    return std::shared_ptr<const Vocabulary>(new Vocabulary(std::move(state)));
}

Vocabulary::Vocabulary(std::unique_ptr<State> state) : state_(std::move(state)) {}
Vocabulary::~Vocabulary() = default;

Result<std::vector<Token>> Vocabulary::tokenize(std::string_view text, std::size_t limit) const try {
    const auto too_long = [&] { return fail(Errc::out_of_range, "the text has more than {} tokens", limit); };
    std::vector<Token> tokens;
    while (!text.empty()) {
        const SpecialTokens::Cut cut = state_->special_tokens.cut(text);
        if (state_->surely_exceeds(cut.text, limit - tokens.size())) return too_long();
        state_->append_plain(cut.text, tokens);
        if (cut.token) tokens.push_back(*cut.token);
        if (tokens.size() > limit) return too_long();
    }
    return tokens;
} catch (const std::exception& error) {
    // llama.cpp throws through its C interface, as when a vocabulary has no token for some byte.
    return fail(Errc::invalid_argument, "the model's tokenizer cannot read the text: {}", error.what());
}

void Vocabulary::add_bos(std::vector<Token>& tokens) const {
    const Token bos = llama_vocab_bos(state_->vocab);
    if (!llama_vocab_get_add_bos(state_->vocab) || bos == LLAMA_TOKEN_NULL) return;
    if (tokens.empty() || tokens.front() != bos) tokens.insert(tokens.begin(), bos);
}

std::string Vocabulary::escape(std::string_view text) const { return state_->special_tokens.escape(text); }
std::string_view Vocabulary::piece(Token token) const { return state_->pieces[token]; }
bool Vocabulary::is_special(Token token) const { return state_->is_special[token]; }
std::size_t Vocabulary::size() const { return state_->pieces.size(); }
const std::vector<Token>& Vocabulary::end_tokens() const { return state_->end_tokens; }

std::string_view Vocabulary::chat_template() const {
    const char* source = llama_model_chat_template(state_->model, nullptr);
    return source != nullptr ? source : "";
}

std::string_view Vocabulary::bos_text() const { return state_->text_of(llama_vocab_bos(state_->vocab)); }
std::string_view Vocabulary::eos_text() const { return state_->text_of(llama_vocab_eos(state_->vocab)); }

}  // namespace baton::model
