#pragma once

#include <boost/json/fwd.hpp>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "baton/result.hpp"

// Reading of UTF-8 data files, of up to 2 GiB. An error, the callback's too, comes back as "FILE:LINE: cause". A file
// with no record is an error.
namespace baton::measure {

/// Visits each object of a file of JSON lines, or of one JSON array.
Result<> read_json_records(const std::filesystem::path& path,
                           const std::function<Result<>(const boost::json::object&)>& visit);

/// A value as text, without quotes, so that both formats read numbers by one rule.
std::string value_text(const boost::json::value& value);

/// That of a field, which must be there and not be null.
Result<std::string> field_text(const boost::json::object& record, std::string_view name);

/// A table with no header has just the wanted columns, in order.
enum class HeaderRow : std::uint8_t { required, optional };

/// Visits each row under the header that names all of `columns`, with its cells in that order. Cells are separated by
/// commas, semicolons or tabs, as in the header, and quoted as in RFC 4180. Case, spaces and underscores in names don't
/// count, and a column may have several, as in "A|choice0".
Result<> read_table(const std::filesystem::path& path, std::span<const std::string_view> columns,
                    const std::function<Result<>(std::span<const std::string>)>& visit,
                    HeaderRow header_row = HeaderRow::required);

/// Only the letters and digits, in lower case, so that names match however they were typed.
std::string folded(std::string_view name);

/// The finite number that is all of `text`.
std::optional<double> parse_number(std::string_view text);

}  // namespace baton::measure
