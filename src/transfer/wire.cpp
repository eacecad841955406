#include "transfer/wire.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace baton::transfer::wire {

std::optional<std::uint32_t> parse_extents(std::string_view bytes, Extents& out) {
    if (bytes.size() % sizeof(Extent) != 0 || bytes.size() > max_segment_extents * sizeof(Extent)) return std::nullopt;
    out.resize(bytes.size() / sizeof(Extent));
    std::ranges::copy(bytes, reinterpret_cast<char*>(out.data()));
    const std::uint64_t total = total_length(out);
    if (total > max_segment_bytes) return std::nullopt;
    return total;
}

Result<> result_of(std::uint64_t status, std::string_view message) {
    if (status == 0) return {};
    const auto code = static_cast<Errc>(std::min(status - 1, static_cast<std::uint64_t>(Errc::internal)));
    return std::unexpected(Error{code, printable(message)});
}

}  // namespace baton::transfer::wire
