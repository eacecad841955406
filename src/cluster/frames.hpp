#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/messages.hpp"

/// A link's stream is the protocol version in two bytes, and then frames: four bytes of size and an encoded Message.
/// An empty frame is a heartbeat.
namespace baton::cluster {

inline constexpr std::size_t max_frame_bytes = 256 << 20;

void append_version(std::string& out);
void append_heartbeat(std::string& out);
void append_frame(std::string& out, const Message& message);

class FrameParser {
public:
    void feed(std::string_view bytes);

    /// The next message, once all of it has been fed. An error ends the stream.
    Result<std::optional<Message>> next();

private:
    std::string buffer_;
    std::size_t parsed_ = 0;
    bool has_version_ = false;
};

}  // namespace baton::cluster
