#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "cluster/cluster_key.hpp"
#include "cluster/messages.hpp"

namespace baton::worker {

/// Makes and opens the state that a proxy carries from one worker to another. Only a holder of the cluster key can make
/// one, and it opens only for the same prompt, cache salt and API key, until it expires.
class ContextSeal {
public:
    ContextSeal(const cluster::ClusterKey& key, std::string_view api_key);

    [[nodiscard]] std::string seal(const cluster::PrefillAddress& address, std::string_view prompt,
                                   Duration lifetime) const;
    [[nodiscard]] Result<cluster::PrefillAddress> open(std::string_view state, std::string_view prompt) const;

    /// What those take as `prompt`.
    [[nodiscard]] std::string digest(const generation::Request& request) const;

private:
    std::string key_;
};

}  // namespace baton::worker
