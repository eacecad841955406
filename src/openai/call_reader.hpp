#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace baton::openai {

inline bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

/// Reads one tool call byte by byte, and gives its arguments as JSON text while the model writes them.
class CallReader {
public:
    enum class Progress : std::uint8_t {
        going,
        complete,  ///< With this byte.
        broken,    ///< Before this byte, which is no part of it.
    };

    virtual ~CallReader() = default;

    virtual Progress take(char byte) = 0;

    [[nodiscard]] const std::optional<std::string>& name() const { return name_; }
    [[nodiscard]] bool has_arguments() const { return has_arguments_; }

    /// Those read since the last call.
    std::string take_arguments() { return std::exchange(arguments_, {}); }

protected:
    std::optional<std::string> name_;
    std::string arguments_;
    bool has_arguments_ = false;
};

}  // namespace baton::openai
