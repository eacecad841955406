#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "baton/result.hpp"

namespace baton::http {

/// Finds the data of server-sent events in a stream that arrives in arbitrary pieces. Other fields are skipped.
class SseParser {
public:
    using Sink = std::function<void(std::string_view data)>;

    explicit SseParser(std::size_t max_event_bytes = 16 << 20) : max_event_bytes_(max_event_bytes) {}

    /// Calls `sink` for each event that `piece` completes. Fails on an event past the limit, which ends the stream.
    Result<> feed(std::string_view piece, const Sink& sink);

private:
    void take_line(std::string_view line, const Sink& sink);

    std::size_t max_event_bytes_;
    std::string line_;
    std::string data_;
    bool at_start_ = true;
    bool after_carriage_return_ = false;
};

}  // namespace baton::http
