#include "transfer/connect/metadata.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/connect/greeting.hpp"

namespace baton::transfer {

std::string encode_metadata(const Metadata& metadata) { return encode_versioned(metadata); }

Result<Metadata> decode_metadata(std::string_view blob) {
    BATON_LET(metadata, decode_versioned<Metadata>(blob, "metadata"));
    const auto is_known = [](const RegionInfo& region) { return region.access <= Access::put_short; };
    if (metadata.name.size() > max_name_bytes || !std::ranges::all_of(metadata.regions, is_known)) {
        return fail(Errc::invalid_argument, "the metadata is damaged");
    }
    return std::move(metadata);
}

}  // namespace baton::transfer
