#include "worker/context_seal.hpp"

#include <openssl/crypto.h>

#include <boost/algorithm/hex.hpp>
#include <chrono>
#include <ctime>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "base/psk_tls.hpp"
#include "base/random.hpp"

namespace baton::worker {
namespace {

constexpr std::size_t max_state_bytes = 4096;
constexpr std::size_t tag_bytes = 32;
/// The worker that holds a context times it exactly. This is only so that an old state makes nobody dial.
constexpr std::chrono::seconds clock_difference{60};

struct Contents {
    cluster::PrefillAddress address;
    std::int64_t expiry = 0;  ///< Unix time.
};

/// HMAC-SHA256. Both a digest and a tag are made with it, so the first word keeps them apart.
std::string sign(std::string_view key, std::string_view kind, std::string_view first, std::string_view second) {
    return psk_tls::derive_key(key, std::format("{} {} {}{}", kind, first.size(), first, second));
}

std::string from_hex(std::string_view text) try {
    return boost::algorithm::unhex(std::string(text));
} catch (const boost::algorithm::hex_decode_error&) {
    return {};
}

}  // namespace

ContextSeal::ContextSeal(const cluster::ClusterKey& key, std::string_view api_key)
    : key_(psk_tls::derive_key(key.secret, std::format("baton context state for {}", api_key))) {}

std::string ContextSeal::digest(const generation::Request& request) const {
    return sign(key_, "prompt", request.cache_scope, codec::encode(request.prompt));
}

std::string ContextSeal::seal(const cluster::PrefillAddress& address, std::string_view prompt,
                              Duration lifetime) const {
    const auto left = std::chrono::ceil<std::chrono::seconds>(lifetime) + clock_difference;
    const std::string contents = codec::encode(Contents{address, std::time(nullptr) + left.count()});
    return to_hex(sign(key_, "state", prompt, contents) + contents);
}

Result<cluster::PrefillAddress> ContextSeal::open(std::string_view state, std::string_view prompt) const {
    const std::string bytes = state.size() <= max_state_bytes ? from_hex(state) : "";
    const std::string_view rest = std::string_view(bytes).substr(std::min(tag_bytes, bytes.size()));
    const bool is_ours =
        !rest.empty() && CRYPTO_memcmp(bytes.data(), sign(key_, "state", prompt, rest).data(), tag_bytes) == 0;
    const auto contents = is_ours ? codec::decode<Contents>(rest) : std::nullopt;
    if (!contents) {
        return fail(Errc::invalid_argument,
                    "encoded_opaque_state was not made for this prompt and cache_salt by a worker with the same "
                    "cluster key and API key as this one");
    }
    if (std::time(nullptr) > contents->expiry) {
        return fail(Errc::invalid_argument, "encoded_opaque_state has expired, or the workers' clocks disagree");
    }
    return contents->address;
}

}  // namespace baton::worker
