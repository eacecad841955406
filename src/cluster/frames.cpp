#include "cluster/frames.hpp"

#include "base/codec.hpp"

namespace baton::cluster {

void append_version(std::string& out) { codec::append(out, protocol_version); }

void append_heartbeat(std::string& out) { codec::append(out, std::uint32_t{0}); }

void append_frame(std::string& out, const Message& message) {
    const std::size_t start = out.size();
    std::uint32_t size = 0;
    codec::append(out, size);
    codec::append(out, message);
    size = static_cast<std::uint32_t>(out.size() - start - sizeof size);
    std::memcpy(out.data() + start, &size, sizeof size);
}

void FrameParser::feed(std::string_view bytes) {
    buffer_.erase(0, std::exchange(parsed_, 0));
    buffer_.append(bytes);
}

Result<std::optional<Message>> FrameParser::next() {
    std::string_view rest = std::string_view(buffer_).substr(parsed_);
    if (!has_version_) {
        const auto version = codec::take<std::uint16_t>(rest);
        if (!version) return std::nullopt;
        if (*version != protocol_version) {
            return fail(Errc::incompatible,
                        "it speaks version {} of Baton's protocol, and this program {}; use one release", *version,
                        protocol_version);
        }
        has_version_ = true;
    }
    for (;;) {
        parsed_ = buffer_.size() - rest.size();
        const auto size = codec::take<std::uint32_t>(rest);
        if (size > max_frame_bytes) return fail(Errc::protocol, "it sent a frame of {} bytes", *size);
        if (!size || *size > rest.size()) return std::nullopt;
        if (*size == 0) continue;
        auto message = codec::decode<Message>(rest.substr(0, *size));
        if (!message) return fail(Errc::protocol, "it sent a malformed message");
        parsed_ += sizeof *size + *size;
        return message;
    }
}

}  // namespace baton::cluster
