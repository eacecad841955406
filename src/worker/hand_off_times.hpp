#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "generation/event.hpp"

namespace baton::worker {

struct ArrivedChunk {
    std::string_view worker;
    std::string_view transport;
    std::uint32_t tokens;
    std::uint64_t bytes;
    Time offered;
    Time began;
    Time ended;
};

/// When a request came, and when and how its chunks did.
class HandOffTimes {
public:
    [[nodiscard]] Time arrived() const { return arrived_; }

    void add(const ArrivedChunk& chunk);
    void describe(generation::Started& started) const;

private:
    Time arrived_ = Clock::now();
    std::string worker_;
    std::string transport_;
    double transfer_seconds_ = 0;
    std::vector<generation::ChunkTimes> chunks_;
};

}  // namespace baton::worker
