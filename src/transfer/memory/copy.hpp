#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "transfer/memory/io_list.hpp"

namespace baton::transfer {

enum class Stores : bool {
    cached,     ///< For a destination that is about to be read.
    streaming,  ///< Past the cache, which saves reading each line of a cold destination before it is overwritten.
};

/// Streaming pays once a copy is too large to be of use in the cache.
inline Stores stores_for(std::size_t bytes) { return bytes >= (32 << 10) ? Stores::streaming : Stores::cached; }

/// Which of the lists' bytes to copy.
struct Part {
    std::size_t skip = 0;
    std::size_t limit = SIZE_MAX;
};

/// Copies until either list ends, and returns how many bytes that was. The lists are left as they are.
/// Other threads see the bytes once they see a later release store.
std::size_t copy_pieces(std::span<const iovec> to, std::span<const iovec> from, Stores stores, Part part = {});

/// Copies the front of a list to or from one buffer, as far as both go, and consumes that much of the list.
std::size_t gather(std::span<char> to, IoList& from, Stores stores = Stores::cached);
std::size_t scatter(IoList& to, std::string_view from, Stores stores);

/// The instructions that streaming stores use on this processor.
std::string_view streaming_instructions();

}  // namespace baton::transfer
