#include "transfer/connect/metadata.hpp"

#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/connect/greeting.hpp"

namespace baton::transfer {

std::string encode_metadata(const Metadata& metadata) { return encode_versioned(metadata); }

Result<Metadata> decode_metadata(std::string_view blob) { return decode_versioned<Metadata>(blob, "metadata"); }

}  // namespace baton::transfer
