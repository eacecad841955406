#include "model/schema_check.hpp"

#include <boost/json/parse.hpp>

#include "model/llguidance.hpp"

namespace baton::model {

namespace json = boost::json;

SchemaCheck::SchemaCheck(SandboxOptions options)
    : sandbox_("llguidance", llguidance::script, "check_schemas", {}, std::move(options)) {}

Result<std::optional<SchemaFault>> SchemaCheck::find_fault(const std::vector<std::string>& schemas) {
    const auto answer = sandbox_.ask(json::array(schemas.begin(), schemas.end()));
    if (!answer && answer.error().code == Errc::internal) return std::unexpected(answer.error());
    if (!answer) return SchemaFault{0, "it is too complex to compile"};
    const json::value fault = json::parse(*answer);
    if (fault.is_null()) return std::nullopt;
    return SchemaFault{fault.at(0).to_number<std::size_t>(), std::string(fault.at(1).as_string())};
}

}  // namespace baton::model
