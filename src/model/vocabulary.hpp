#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.hpp"
#include "generation/request.hpp"

struct llama_model;
struct llama_vocab;

namespace baton::model {

using generation::Token;

/// A GGUF that has the metadata of the model at `path` and no tensors: all that Vocabulary::load needs.
Result<std::string> read_metadata(const std::filesystem::path& path);

/// Vocabulary::piece and Vocabulary::is_special, for a model that is loaded whole.
std::string read_piece(const llama_vocab* vocab, Token token);
bool is_control(const llama_vocab* vocab, Token token);

/// A model's tokenizer, without its weights. Immutable, so any thread may use it. A Token passed in is below size().
class Vocabulary {
public:
    static constexpr std::size_t no_limit = std::numeric_limits<int>::max();

    /// Takes the bytes from read_metadata(). Blocks for up to a second. If the model is `loaded` already, its tables
    /// are borrowed, and it must outlive every use of the result.
    static Result<std::shared_ptr<const Vocabulary>> load(std::string_view metadata,
                                                          const llama_model* loaded = nullptr);

    Vocabulary(const Vocabulary&) = delete;
    Vocabulary& operator=(const Vocabulary&) = delete;
    ~Vocabulary();

    /// The tokens of UTF-8 `text`, with none added. The text of a special token becomes that token, unless it went
    /// through escape(). More than `limit` tokens is Errc::out_of_range, found without tokenising much more than that.
    [[nodiscard]] Result<std::vector<Token>> tokenize(std::string_view text, std::size_t limit = no_limit) const;

    /// Puts the beginning token in front, if the model wants one and it is not there yet.
    void add_bos(std::vector<Token>& tokens) const;

    /// Marks each special token's text in `text`, so that tokenize() reads it as plain text. The mark is a byte that
    /// UTF-8 never uses, so no input can forge it.
    [[nodiscard]] std::string escape(std::string_view text) const;

    /// The bytes that a token stands for, which may be part of a character. A special token gives its name.
    [[nodiscard]] std::string_view piece(Token token) const;

    /// Whether it is markup, such as the end of a turn, and so no part of an answer's text.
    [[nodiscard]] bool is_special(Token token) const;

    [[nodiscard]] std::size_t size() const;
    [[nodiscard]] const std::vector<Token>& end_tokens() const;

    /// These are empty if the model has none.
    [[nodiscard]] std::string_view chat_template() const;
    [[nodiscard]] std::string_view bos_text() const;
    [[nodiscard]] std::string_view eos_text() const;

private:
    struct State;
    explicit Vocabulary(std::unique_ptr<State> state);

    std::unique_ptr<const State> state_;
};

}  // namespace baton::model
