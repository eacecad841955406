#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace baton::openai {

/// Watches text for stop strings, in time linear in the text, and holds back whatever may yet become one. The stop that
/// is complete first wins, and of several the longest. Given whole UTF-8 characters, it gives whole characters.
class StopMatcher {
public:
    /// No stop may be empty.
    explicit StopMatcher(std::vector<std::string> stops);

    /// Appends to `out` the text that is now sure to come before any stop. Returns true at a stop, which ends the text.
    /// A stop that is completed while `armed` is false is ordinary text.
    bool push(std::string_view text, std::string& out, bool armed = true);

    /// Appends what is still held back.
    void finish(std::string& out);

private:
    /// A Knuth-Morris-Pratt automaton.
    struct Stop {
        std::string text;
        std::vector<std::uint32_t> fallback;  ///< For each prefix's length, that of its longest proper border.
        std::uint32_t matched = 0;

        [[nodiscard]] std::uint32_t after(std::uint32_t length, char byte) const;
    };

    std::vector<Stop> stops_;
    std::string held_;
};

}  // namespace baton::openai
