#pragma once

#include "openai/call_reader.hpp"
#include "openai/markup.hpp"
#include "openai/stop_matcher.hpp"

namespace baton::openai {

/// For a call whose arguments are each between tags, from just after the marker that opens it. Strings there have no
/// quotes, so the tool's schema says which values are strings. Any other is JSON if it parses, and a string if not.
class TaggedCallReader final : public CallReader {
public:
    /// `layout` must outlive this, and its markup must have tags.
    explicit TaggedCallReader(const Layout& layout) : layout_(layout), tags_(*layout.markup.tags) {}

    Progress take(char byte) override;

private:
    Progress take_markup(char byte);
    void begin_member();
    void begin_value(std::string_view key);
    void take_value(char byte);
    void end_value();

    const Layout& layout_;
    const CallTags& tags_;
    std::string markup_;                    ///< Since the last value.
    std::optional<StopMatcher> value_end_;  ///< Set within a value.
    ValueKind kind_ = ValueKind::other;
    bool value_has_begun_ = false;
    std::string value_;  ///< Unless it is text, which is passed on at once.
};

}  // namespace baton::openai
