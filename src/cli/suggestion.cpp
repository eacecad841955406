#include "cli/suggestion.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>
#include <utility>
#include <vector>

namespace baton::cli {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::ranges::iota(row, 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

std::string key_for_flag(std::string_view flag) {
    std::string key = boost::to_lower_copy(std::string(flag.substr(flag.find_first_not_of('-'))));
    std::ranges::replace(key, '-', '_');
    return key;
}

std::string suggest_key(std::string_view name, std::span<const std::string> known) {
    const std::string typed = boost::to_lower_copy(std::string(name));
    std::string_view best;
    // The last part decides, so that a key at the wrong level is found. The whole name breaks ties.
    std::pair<std::size_t, std::size_t> least{std::clamp<std::size_t>(last_part(typed).size() / 3, 2, 4) + 1, 0};
    for (const std::string_view key : known) {
        for (const std::string_view other : {key, key.substr(0, key.find('.'))}) {
            const std::pair distance{edit_distance(last_part(typed), last_part(other)), edit_distance(typed, other)};
            if (distance >= least) continue;
            least = distance;
            best = other;
        }
    }
    return std::string(best);
}

}  // namespace baton::cli
