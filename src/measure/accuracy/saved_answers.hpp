#pragma once

#include <boost/json/fwd.hpp>
#include <filesystem>

#include "baton/result.hpp"
#include "measure/accuracy/verdict.hpp"

namespace baton::measure {

/// The last server's answers in a file that `baton eval` saved. The file must agree with every field of `asked`, which
/// says what the questions are and how they are put.
Result<Sitting> read_sitting(const std::filesystem::path& file, const boost::json::object& asked);

}  // namespace baton::measure
