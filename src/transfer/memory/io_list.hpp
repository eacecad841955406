#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace baton::transfer {

/// Pieces of this process's memory that are still to be read or written, in order.
class IoList {
public:
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] bool empty() const { return bytes_ == 0; }
    [[nodiscard]] std::span<const iovec> pieces() const { return std::span(pieces_).subspan(first_); }
    [[nodiscard]] std::span<iovec> pieces() { return std::span(pieces_).subspan(first_); }

    void clear() {
        pieces_.clear();
        first_ = bytes_ = 0;
    }

    void add(const void* start, std::size_t length) {
        if (length == 0) return;
        pieces_.push_back({const_cast<void*>(start), length});
        bytes_ += length;
    }

    /// As add(), but joins it to the last piece if it follows on from that.
    void extend(const void* start, std::size_t length) {
        if (empty() || static_cast<char*>(pieces_.back().iov_base) + pieces_.back().iov_len != start) {
            add(start, length);
            return;
        }
        pieces_.back().iov_len += length;
        bytes_ += length;
    }

    /// Makes the list what `fill` writes to room for `most` pieces, none of them empty. It returns their end. For long
    /// lists this is several times quicker than add().
    void refill(std::size_t most, auto fill) {
        pieces_.resize(most);
        pieces_.resize(fill(pieces_.data()) - pieces_.data());
        first_ = 0;
        bytes_ = std::transform_reduce(pieces_.begin(), pieces_.end(), std::size_t{0}, std::plus(),
                                       std::mem_fn(&iovec::iov_len));
    }

    /// Makes the list just this piece.
    IoList& reset(const void* start, std::size_t length) {
        clear();
        add(start, length);
        return *this;
    }

    /// Moves past the first `count` bytes.
    void consume(std::size_t count) {
        bytes_ -= count;
        while (count > 0 && count >= pieces_[first_].iov_len) count -= pieces_[first_++].iov_len;
        if (count == 0) return;
        pieces_[first_].iov_base = static_cast<char*>(pieces_[first_].iov_base) + count;
        pieces_[first_].iov_len -= count;
    }

    /// Forgets the last `count` bytes.
    void truncate(std::size_t count) {
        bytes_ -= count;
        while (count > 0 && count >= pieces_.back().iov_len) {
            count -= pieces_.back().iov_len;
            pieces_.pop_back();
        }
        if (count > 0) pieces_.back().iov_len -= count;
    }

private:
    std::vector<iovec> pieces_;
    std::size_t first_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace baton::transfer
