#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace baton::transfer {

/// Contiguous bytes, added at the back and dropped at the front. Unlike a string, it lends out uninitialised room.
class ByteQueue {
public:
    [[nodiscard]] std::size_t size() const { return end_ - begin_; }
    [[nodiscard]] bool empty() const { return end_ == begin_; }
    [[nodiscard]] char* data() const { return bytes_.get() + begin_; }
    [[nodiscard]] std::string_view view() const { return {data(), size()}; }

    /// Room for `count` more bytes, which commit() then adds. It may move the contents.
    char* reserve(std::size_t count) {
        if (capacity_ - end_ < count) [[unlikely]] {
            make_room(count);
        }
        return bytes_.get() + end_;
    }
    void commit(std::size_t count) { end_ += count; }

    char* extend(std::size_t count) {
        char* room = reserve(count);
        commit(count);
        return room;
    }

    void append(std::string_view bytes) { std::ranges::copy(bytes, extend(bytes.size())); }

    /// Appends a 32-bit head and then some bytes.
    void append_record(std::uint32_t head, std::string_view bytes) {
        char* out = extend(sizeof head + bytes.size());
        std::memcpy(out, &head, sizeof head);
        // Two overlapping words cover an id or a short tag in less time than a call to memcpy takes.
        if (constexpr std::size_t word = 8; bytes.size() >= word && bytes.size() <= 2 * word) {
            std::memcpy(out + sizeof head, bytes.data(), word);
            std::memcpy(out + sizeof head + bytes.size() - word, bytes.data() + bytes.size() - word, word);
        } else {
            std::ranges::copy(bytes, out + sizeof head);
        }
    }

    /// The dropped bytes stay readable until the next reserve().
    void drop(std::size_t count) {
        begin_ += count;
        if (begin_ == end_) clear();
    }
    void clear() { begin_ = end_ = 0; }

    void swap(ByteQueue& other) noexcept {
        std::swap(bytes_, other.bytes_);
        std::swap(capacity_, other.capacity_);
        std::swap(begin_, other.begin_);
        std::swap(end_, other.end_);
    }

private:
    [[gnu::noinline]] void make_room(std::size_t count) {
        const std::size_t held = size();
        if (held + count <= capacity_) {
            std::memmove(bytes_.get(), data(), held);
        } else {
            capacity_ = std::max(held + count, 2 * held);
            auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
            std::copy_n(data(), held, larger.get());
            bytes_ = std::move(larger);
        }
        begin_ = 0;
        end_ = held;
    }

    std::unique_ptr<char[]> bytes_;
    std::size_t capacity_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

}  // namespace baton::transfer
