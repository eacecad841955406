#pragma once

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value.hpp>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "openai/job.hpp"

namespace baton::openai {

namespace json = boost::json;

/// A 400 that blames `param`.
std::unexpected<http::Response> refusal(std::string_view param, std::string_view message, std::string_view code = {});

/// A request's body, which lives in `memory`. It is refused if it names a model other than this one.
OrRefusal<json::value> parse_body(std::string_view body, const ServedModel& model, json::monotonic_resource& memory);

/// The value as an integer, if it is a whole number in that range.
std::optional<std::int64_t> whole_number(const json::value& value, std::int64_t least, std::int64_t most);

/// Reads the members of one JSON object. A member that is null counts as absent. So does one that is wrong, and the
/// first such mistake sticks until finish(), which lets a caller read on without a check after each member.
class Fields {
public:
    /// `path` is where `value` is in the request, such as "messages[2]". It must outlive this.
    explicit Fields(const json::value& value, std::string path = "");

    const json::value* any(std::string_view name);
    const json::object* object(std::string_view name);
    /// Empty if it is absent.
    std::span<const json::value> list(std::string_view name, std::size_t most);
    std::optional<std::string_view> text(std::string_view name);
    std::optional<bool> flag(std::string_view name);
    std::optional<float> number(std::string_view name, double least, double most);
    std::optional<std::int64_t> integer(std::string_view name, std::int64_t least, std::int64_t most);

    /// For options that cannot change the answer.
    void ignore(std::initializer_list<std::string_view> names);

    /// For an option that is not supported, but that clients send with a value that asks for nothing.
    void allow_only(std::string_view name, std::initializer_list<std::string_view> json_texts);

    /// Notes a mistake as "`name` `complaint`".
    void refuse(std::string_view name, std::string_view complaint);

    /// Takes on the outcome of a nested object.
    void include(OrRefusal<> outcome);

    [[nodiscard]] std::string path_of(std::string_view name) const;

    /// The first mistake, or else the first member that nobody read.
    OrRefusal<> finish();

private:
    const json::object* object_;
    std::string path_;
    std::vector<std::string_view> read_;
    OrRefusal<> outcome_;
};

}  // namespace baton::openai
