#pragma once

#include <boost/json/object.hpp>

#include "monitoring/record.hpp"

namespace baton::monitoring {

/// A record as /perf_metrics gives it. The names under `perf_metrics` are TensorRT-LLM's where it has one.
boost::json::object to_json(const Record& record, Time now);

}  // namespace baton::monitoring
