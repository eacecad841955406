#pragma once

#include <boost/json/fwd.hpp>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "baton/result.hpp"
#include "measure/serving/load/driver.hpp"
#include "measure/serving/results/summary.hpp"
#include "measure/serving/workload/workload.hpp"

namespace baton::measure {

/// The command line's settings. Its help says what each means.
struct BenchOptions {
    std::string backend = "openai";
    std::string base_url;
    std::string host = "127.0.0.1";
    std::uint16_t port = 8000;
    std::string endpoint;
    std::string api_key;
    std::string model;
    std::string served_model_name;
    double timeout_s = 3600;

    std::string dataset_name = "random";
    WorkloadOptions workload;
    std::int32_t vocabulary_size = 32'000;
    std::vector<std::int32_t> token_range;  ///< Empty, or the first and last id.
    std::uint64_t salt = 0;
    double rate = unlimited_rate;
    Pacing pacing;
    std::uint32_t warm_ups = 1;

    std::optional<bool> ignore_eos;
    double temperature = 0;
    std::optional<double> top_p;
    std::optional<double> min_p;
    std::optional<int> top_k;
    std::string extra_body = "{}";

    SummaryOptions summary;
    std::vector<std::string> goodput;
    std::string label;
    std::vector<std::string> metadata;
    bool save = false;
    bool save_texts = false;
    std::filesystem::path result_folder;
    std::filesystem::path result_name;
};

/// The server that the options name. It is asked for its model if they name none.
Result<Target> find_target(const BenchOptions& options);

/// A workload and a server that is ready for it. `options` must outlive it.
class Bench {
public:
    /// Checks the options, reads the workload, asks for the model's name if need be, and warms the server up.
    static Result<Bench> prepare(const BenchOptions& options);

    /// Sends the workload. Runs with different `round`s have different prompts of the same lengths.
    [[nodiscard]] Run run(double rate, std::uint64_t round) const;

    /// The run, with the settings that made it.
    [[nodiscard]] boost::json::object describe(const Run& run) const;

    /// The file that the options name, or else one named after `what`, the model and the time.
    [[nodiscard]] std::filesystem::path result_path(const std::string& what) const;

    Target target;
    Workload workload;
    Limits limits;

private:
    explicit Bench(const BenchOptions& options);
    [[nodiscard]] Result<> warm_up() const;

    const BenchOptions& options_;
    std::string date_;
};

/// `baton bench`: prints one run's summary and saves it. Fails if no request succeeded.
Result<> run_bench(const BenchOptions& options);

}  // namespace baton::measure
