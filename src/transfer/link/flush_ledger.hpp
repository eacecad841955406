#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>

#include "base/error.hpp"

namespace baton::transfer {

/// Messages and puts have no handle, so a flush speaks for them. This counts which of them each flush covers, and keeps
/// the news of a loss or refusal until a caller hears it. Flushes are answered in order. Under the agent's lock.
class FlushLedger {
public:
    /// A message or put has gone to the connection.
    void count() { ++counted_; }
    /// The last one counted is a put that waits in the queue.
    void mark_queued_put() { last_queued_put_ = counted_; }

    [[nodiscard]] bool has_unflushed() const { return flushed_ != counted_; }
    [[nodiscard]] bool queued_puts_have_landed() const { return last_queued_put_ <= flushed_; }

    /// A flush has been sent, which covers all that has been counted.
    void open(std::uint64_t flush) { open_.push_back({flush, counted_}); }
    [[nodiscard]] bool has_open() const { return !open_.empty(); }
    [[nodiscard]] bool is_next(std::uint64_t flush) const { return has_open() && open_.front().id == flush; }

    /// The next flush has been answered.
    void close(Result<> verdict) {
        flushed_ = open_.front().covers;
        open_.pop_front();
        if (news_) news_ = std::move(verdict);
    }

    /// The first failure that no caller has been told of.
    Result<> take_news() { return std::exchange(news_, {}); }

    /// The connection has gone. `is_awaited(flush)` says whether a caller will see that flush fail.
    void lose(const Error& error, auto is_awaited) {
        const bool flush_will_tell = std::ranges::any_of(
            open_, [&](const Flush& flush) { return flush.covers == counted_ && is_awaited(flush.id); });
        if (has_unflushed() && !flush_will_tell && news_) {
            news_ = fail(error.code, "messages or puts may have been lost: {}", error.message);
        }
        flushed_ = counted_;
        open_.clear();
    }

private:
    struct Flush {
        std::uint64_t id = 0;
        std::uint64_t covers = 0;  ///< Messages and puts up to this count.
    };

    std::uint64_t counted_ = 0;
    std::uint64_t flushed_ = 0;
    std::uint64_t last_queued_put_ = 0;
    std::deque<Flush> open_;
    Result<> news_;
};

}  // namespace baton::transfer
