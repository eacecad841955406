#pragma once

#include <list>
#include <vector>

#include "scheduling/job.hpp"
#include "scheduling/pace.hpp"

namespace baton::scheduling {

/// One step: slice i belongs to job i.
struct Batch {
    std::vector<Job*> jobs;
    std::vector<generation::Slice> slices;
    Work work;
    bool has_streams = false;
    Job* tile_reader = nullptr;  ///< One more job, whose next tile is read apart from the slices.
};

/// Plans the next step for admitted jobs, which are in order of `due`. Every stream gets its token; then prompts are
/// read and new streams begun for as long as the gap budget allows. A tile cannot be cut to fit that, so a step has at
/// most one, and then no other prompt.
Batch plan_batch(std::list<Job>& jobs, const Pace& pace, const generation::CacheShape& shape, Time now);

}  // namespace baton::scheduling
