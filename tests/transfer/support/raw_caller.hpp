#pragma once

#include <memory>
#include <string>

#include "transfer/connect/greeting.hpp"
#include "transfer/connect/metadata.hpp"
#include "transfer/link/frame_writer.hpp"

namespace baton::test {

/// Proves an agent's key, and then says things that the library never would. Calls wait for the answer.
class RawCaller {
public:
    explicit RawCaller(const std::string& metadata);

    Result<transfer::Welcome> greet(std::string_view hello);

    /// After a welcome: sends the frames, and returns the status in the first answer.
    Result<> exchange(transfer::FrameWriter& frames);

private:
    transfer::Metadata metadata_;
    const transfer::Transport* transport_;
    std::unique_ptr<transfer::TlsChannel> tls_;
    std::unique_ptr<transfer::Channel> channel_;
};

}  // namespace baton::test
