#include "measure/accuracy/saved_answers.hpp"

#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

/// Throws, as Boost.JSON's accessors do, if the file is not as expected.
Result<Sitting> last_sitting(const json::object& saved, const json::object& asked) {
    for (const auto& [key, value] : asked) {
        if (saved.at(key) == value) continue;
        return fail(Errc::invalid_argument, "it differs in \"{}\"; give the options and data that it was saved with",
                    std::string_view(key));
    }
    const json::array& servers = saved.at("servers").as_array();
    const json::object& server = servers.at(servers.size() - 1).as_object();
    Sitting sitting{.model = std::string(server.at("model").as_string())};
    if (const json::value* count = server.if_contains("remote_prefills")) {
        sitting.remote_prefills = count->to_number<std::size_t>();
    }
    for (std::size_t i = 0; i < asked.at("questions").as_array().size(); ++i) {
        const json::value& answer = server.at("answers").at(i);
        sitting.replies.push_back({.output_tokens = answer.at("tokens").to_number<std::uint32_t>(),
                                   .text = std::string(answer.at("text").as_string()),
                                   .error = std::string(answer.at("error").as_string())});
    }
    return sitting;
}

}  // namespace

Result<Sitting> read_sitting(const std::filesystem::path& file, const json::object& asked) {
    std::vector<Sitting> found;
    BATON_TRY(read_json_records(file, [&](const json::object& saved) -> Result<> {
        try {
            BATON_LET(sitting, last_sitting(saved, asked));
            found.push_back(std::move(sitting));
            return {};
        } catch (const std::exception&) {
            return fail(Errc::invalid_argument, "this is not what baton eval saves with --output");
        }
    }));
    if (found.size() != 1)
        return fail(Errc::invalid_argument, "{} holds {} results, not one", file.string(), found.size());
    found.front().source = file;
    return std::move(found.front());
}

}  // namespace baton::measure
