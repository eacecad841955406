#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "openai/call_reader.hpp"
#include "openai/markup.hpp"
#include "openai/stop_matcher.hpp"

namespace baton::openai {

/// What has been added to a message.
struct Delta {
    struct Call {
        std::size_t index = 0;
        std::string name;  ///< Empty if the call began in an earlier delta.
        std::string arguments;
    };

    std::string reasoning;
    std::string content;
    std::vector<Call> calls;
};

/// Splits an answer into reasoning, content and tool calls as it is written, in linear time. The result does not depend
/// on how the text was divided, and whole UTF-8 characters stay whole.
///
/// A call counts from the moment that it has named one of the tools and begun its arguments. One that breaks before
/// then is content. White space around reasoning and calls is dropped.
class MessageParser {
public:
    /// `layout` must outlive this.
    explicit MessageParser(const Layout& layout);

    void push(std::string_view text);

    /// Gives up what is still held back.
    void finish();

    Delta take() { return std::exchange(delta_, {}); }

    [[nodiscard]] bool is_thinking() const { return phase_ == Phase::thought; }
    [[nodiscard]] bool has_calls() const { return calls_ > 0; }

    /// Whether the one call that was allowed is over. Later text is dropped.
    [[nodiscard]] bool is_done() const { return phase_ == Phase::done; }

private:
    enum class Phase : std::uint8_t { opening, thought, text, name, around_calls, call, done };

    void take_byte(char byte);
    void take_opening(char byte);
    void take_thought(char byte);
    void take_text(char byte);
    void take_name(char byte);
    void take_around_calls(char byte);
    void take_call(char byte);

    void leave_opening();
    void leave_calls();
    void end_call();
    void write(std::string_view text, std::string& out);

    const Layout& layout_;
    Phase phase_ = Phase::text;
    Delta delta_;
    std::optional<StopMatcher> marker_;  ///< Watches for the end of the thought, and then for the start of a call.
    std::string held_;                   ///< Text that is content after all, unless it turns out to be markup.
    std::size_t matched_ = 0;            ///< Of the marker that opens a thought or closes a call.

    std::string space_;  ///< Written once something else follows it.
    bool has_written_ = false;
    bool trims_start_ = false;

    std::unique_ptr<CallReader> reader_;
    bool call_counts_ = false;  ///< The current one, or the one that has just ended.
    std::size_t calls_ = 0;
};

}  // namespace baton::openai
