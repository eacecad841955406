#pragma once

#include <cstddef>

#include "openai/call_reader.hpp"

namespace baton::openai {

/// For a call in JSON. It follows only quotes and brackets, so the arguments come out exactly as the model wrote them,
/// even if they are not valid.
class JsonCallReader final : public CallReader {
public:
    /// For an object with a name and arguments, from just after its opening brace.
    JsonCallReader() = default;

    /// For the arguments alone.
    explicit JsonCallReader(std::string name) : alone_(true), part_(Part::before_value) { name_ = std::move(name); }

    Progress take(char byte) override;

private:
    enum class Part : std::uint8_t { before_key, key, before_colon, before_value, value, arguments };

    Progress follow(char byte);
    Progress take_key(char byte);
    Progress take_value(char byte);
    Progress take_argument(char byte);
    [[nodiscard]] bool wants_arguments() const;

    bool alone_ = false;
    Part part_ = Part::before_key;
    std::string key_;
    std::string value_;

    // Within the current key or value.
    std::size_t depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
};

}  // namespace baton::openai
