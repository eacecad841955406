#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/psk_tls.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

inline constexpr std::size_t max_name_bytes = 255;

struct Endpoint {
    std::string transport;
    std::string address;
};

/// What an agent hands to its peers.
struct Metadata {
    std::string name;
    std::uint64_t instance = 0;  ///< Differs after a restart.
    psk_tls::Credential credential;
    wire::Epoch epoch = 0;
    std::vector<Endpoint> endpoints;
    std::vector<RegionInfo> regions;
};

std::string encode_metadata(const Metadata& metadata);
Result<Metadata> decode_metadata(std::string_view blob);

}  // namespace baton::transfer
