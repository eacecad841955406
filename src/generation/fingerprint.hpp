#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace baton::generation {

/// One thing that two workers must agree on before one may use the other's KV cache.
struct Trait {
    std::string name;
    std::string value;
    std::string remedy;  ///< Completes "Start both with ...".

    bool operator==(const Trait&) const = default;
};

using Fingerprint = std::vector<Trait>;

/// Names the first difference. `they` and `we` say whose each fingerprint is.
inline Result<> compare(const Fingerprint& theirs, std::string_view they, const Fingerprint& ours,
                        std::string_view we) {
    if (theirs.size() != ours.size()) {
        return fail(Errc::incompatible, "{} and {} are different versions of Baton", they, we);
    }
    for (std::size_t i = 0; i < ours.size(); ++i) {
        if (theirs[i].value == ours[i].value) continue;
        return fail(Errc::incompatible, "{} has {} {}, and {} has {}. Start both with {}", they, ours[i].name,
                    theirs[i].value, we, ours[i].value, ours[i].remedy);
    }
    return {};
}

}  // namespace baton::generation
