#include "job.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/value_to.hpp>
#include <cstdio>

namespace baton::perf {
namespace {

Job parse_job(const char* text) {
    const boost::json::value fields = boost::json::parse(text);
    const auto read = [&]<class T>(const char* key, T& into) { into = boost::json::value_to<T>(fields.at(key)); };
    Job job;
    read("test", job.plan.test);
    read("sizes", job.plan.sizes);
    read("ops", job.plan.operations);
    read("warm_up", job.plan.rounds.warm_up);
    read("rounds", job.plan.rounds.timed);
    read("round_ms", job.plan.rounds.milliseconds);
    read("pool", job.plan.workload.pool_bytes);
    read("max_bytes", job.plan.workload.max_bytes);
    read("max_blocks", job.plan.workload.max_blocks);
    read("memory", job.plan.memory);
    read("small_pages", job.plan.small_pages);
    read("transport", job.transport);
    read("method", job.method);
    read("window", job.window);
    return job;
}

}  // namespace

int run_job(int argc, char** argv, Result<> (*run)(const Job&, const Reporter&)) {
    if (argc != 2) {
        std::fprintf(stderr, "This program is run by benchmarks/transfer/run.py.\n");
        return 2;
    }
    const Job job = parse_job(argv[1]);
    const Result<> done = run(job, [&](const Measurement& seen) { std::puts(to_json(job.plan, seen).c_str()); });
    if (!done) std::fprintf(stderr, "error: %s\n", done.error().message.c_str());
    return done ? 0 : 1;
}

}  // namespace baton::perf
