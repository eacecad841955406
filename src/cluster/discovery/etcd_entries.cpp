#include "cluster/discovery/etcd_entries.hpp"

#include <openssl/crypto.h>

#include "base/psk_tls.hpp"
#include "base/random.hpp"

namespace baton::cluster {

EtcdEntries::EtcdEntries(const ClusterKey& key, std::string_view cluster_name)
    : prefix_("/baton/" + std::string(cluster_name) + "/workers/"),
      secret_(psk_tls::derive_key(key.secret, "baton etcd entry " + prefix_)) {}

std::string EtcdEntries::value_for(std::string_view url) const {
    return std::string(url) + " " + to_hex(psk_tls::derive_key(secret_, url));
}

std::optional<std::string> EtcdEntries::url_in(std::string_view value) const {
    std::string url(value.substr(0, value.find(' ')));
    const std::string right = value_for(url);
    if (value.size() != right.size() || CRYPTO_memcmp(value.data(), right.data(), right.size()) != 0) {
        return std::nullopt;
    }
    return url;
}

}  // namespace baton::cluster
