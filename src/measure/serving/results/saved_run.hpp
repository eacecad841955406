#pragma once

#include <boost/json/fwd.hpp>
#include <filesystem>
#include <string_view>
#include <vector>

#include "baton/result.hpp"
#include "measure/serving/results/run.hpp"
#include "measure/serving/results/summary.hpp"

namespace baton::measure {

/// The summary's figures, and an array for each fact about the requests.
boost::json::object to_json(const Run& run, const SummaryOptions& options, bool with_texts);

/// Reads a saved run, or the `runs` of a saved sweep. Those without a label take the file's name.
Result<std::vector<Run>> read_runs(const std::filesystem::path& path);

HandOff read_hand_off(const boost::json::object& baton);

/// Makes the folder too.
Result<> write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace baton::measure
