#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::measure {

struct ReportOptions {
    std::vector<std::filesystem::path> results;
    std::filesystem::path output = "report.html";
    std::string title = "Serving benchmark";
    std::vector<std::string> goodput;  ///< Limits to judge every run by, in place of its own.
};

/// Writes one HTML page, with no script and nothing to fetch. Runs with one label make one curve against rate.
Result<> write_report(const ReportOptions& options);

}  // namespace baton::measure
