#pragma once

#include <string>

#include "measure/transfer/measurement.hpp"

namespace baton::perf {

/// What run.py asks of a program. It is job.py's Job, as JSON in the only argument.
struct Job {
    Plan plan;
    std::string transport;
    /// Which of the program's ways to use.
    std::string method;
    /// How many blocks are posted between flushes; 0 for all.
    std::size_t window = 0;
};

/// The whole of main(): calls `run`, and prints what it reports as `baton perf --json` does.
int run_job(int argc, char** argv, Result<> (*run)(const Job&, const Reporter&));

}  // namespace baton::perf
