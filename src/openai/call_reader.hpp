#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace baton::openai {

inline bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

/// Reads the JSON of one tool call byte by byte. It follows only quotes and brackets, so the arguments come out exactly
/// as the model wrote them, while it writes them, and even if they are not valid.
class CallReader {
public:
    enum class Progress : std::uint8_t {
        going,
        complete,  ///< With this byte.
        broken,    ///< Before this byte, which is no part of it.
    };

    /// For an object with a name and arguments, from just after its opening brace.
    CallReader() = default;

    /// For the arguments alone.
    explicit CallReader(std::string name) : name_(std::move(name)), alone_(true), part_(Part::before_value) {}

    Progress take(char byte);

    [[nodiscard]] const std::optional<std::string>& name() const { return name_; }
    [[nodiscard]] bool has_arguments() const { return has_arguments_; }

    /// Those read since the last call.
    std::string take_arguments() { return std::exchange(arguments_, {}); }

private:
    enum class Part : std::uint8_t { before_key, key, before_colon, before_value, value, arguments };

    Progress follow(char byte);
    Progress take_key(char byte);
    Progress take_value(char byte);
    Progress take_argument(char byte);
    [[nodiscard]] bool wants_arguments() const;

    std::optional<std::string> name_;
    bool alone_ = false;
    Part part_ = Part::before_key;
    std::string key_;
    std::string value_;
    std::string arguments_;
    bool has_arguments_ = false;

    // Within the current key or value.
    std::size_t depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
};

}  // namespace baton::openai
