#include "measure/serving/workload/data_file.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/stream_parser.hpp>
#include <boost/json/value.hpp>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <cmath>
#include <fstream>
#include <ranges>
#include <vector>

#include "base/error.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

constexpr std::size_t max_file_bytes = std::size_t{2} << 30;
constexpr std::size_t max_lines_before_header = 20;
constexpr std::string_view separators = ",;\t";
constexpr std::string_view blank = " \t\r\n";

/// A file's text, and how far it has been read.
struct Cursor {
    std::string name;
    std::string text;
    std::size_t at = 0;

    [[nodiscard]] std::string_view rest() const { return std::string_view(text).substr(at); }

    /// Moves to the next character that is not blank, and says whether there is one.
    bool skip_blanks() {
        at = std::min(text.find_first_not_of(blank, at), text.size());
        return at < text.size();
    }

    bool take(char wanted) { return skip_blanks() && take_here(wanted); }

    /// What comes before the first of `ends`, or before the end.
    std::string_view take_until(std::string_view ends) {
        const std::string_view part = rest().substr(0, rest().find_first_of(ends));
        at += part.size();
        return part;
    }

    bool take_here(char wanted) {
        const bool found = rest().starts_with(wanted);
        at += found ? 1 : 0;
        return found;
    }

    [[nodiscard]] std::unexpected<Error> fault(std::size_t offset, std::string_view cause) const {
        const std::string_view before = std::string_view(text).substr(0, offset);
        const auto line = 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
        return fail(Errc::invalid_argument, "{}:{}: {}", name, line, cause);
    }
};

Result<Cursor> open_text(const std::filesystem::path& path) {
    Cursor file{.name = path.string()};
    std::ifstream in(path, std::ios::binary);
    std::array<char, 64 << 10> piece;
    while (in) {
        in.read(piece.data(), piece.size());
        const std::string_view got(piece.data(), in.gcount());
        if (got.contains('\0')) return fail(Errc::invalid_argument, "{} is not UTF-8 text. Save it so.", file.name);
        if (file.text.append(got).size() > max_file_bytes) {
            return fail(Errc::invalid_argument, "{} is larger than 2 GiB", file.name);
        }
    }
    if (!in.eof()) return fail_errno("cannot read " + file.name);
    if (constexpr std::string_view mark = "\xEF\xBB\xBF"; file.text.starts_with(mark)) file.at = mark.size();
    return file;
}

using Cells = std::vector<std::string>;

/// Nothing if a quote is not closed. Boost's tokenizer knows neither doubled quotes nor line breaks in a cell.
std::optional<Cells> take_row(Cursor& file, char separator) {
    Cells cells;
    do {
        std::string cell;
        while (file.take_here(' ')) continue;
        for (bool doubled = false; file.take_here('"'); doubled = true) {
            cell.append(doubled ? "\"" : "").append(file.take_until("\""));
            if (!file.take_here('"')) return std::nullopt;
        }
        cell += file.take_until(std::string{separator, '\r', '\n'});
        boost::replace_all(cell, "\r\n", "\n");
        std::ranges::replace(cell, '\r', '\n');
        cells.push_back(boost::trim_copy(cell));
    } while (file.take_here(separator));
    file.take_here('\r');
    file.take_here('\n');
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return cells;
}

bool is_utf8(std::string_view text) {
    namespace utf = boost::locale::utf;
    for (const auto* at = text.begin(); at != text.end();) {
        if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
    }
    return true;
}

struct Header {
    char separator;
    Cells names;
    std::vector<std::size_t> positions;  ///< Of the wanted columns.
};

bool is_named(std::string_view column, const std::string& name) {
    return std::ranges::any_of(column | std::views::split('|'),
                               [&](auto known) { return folded(std::string_view(known)) == folded(name); });
}

std::optional<Header> find_header(Cursor& file, std::span<const std::string_view> columns) {
    const std::size_t start = file.at;
    for (const char separator : separators) {
        for (std::size_t tried = 0; tried < max_lines_before_header; ++tried) {
            Header header{separator, take_row(file, separator).value_or(Cells())};
            for (const std::string_view column : columns) {
                const auto found = std::ranges::find_if(header.names, std::bind_front(is_named, column));
                if (found != header.names.end()) header.positions.push_back(found - header.names.begin());
            }
            if (header.positions.size() == columns.size()) return header;
        }
        file.at = start;
    }
    return std::nullopt;
}

/// Its separator is the one that gives the most of the first rows their width.
Header imagine_header(Cursor& file, std::size_t width) {
    const std::size_t start = file.at;
    const auto fitting_rows = [&](char separator) {
        std::size_t rows = 0;
        for (std::size_t tried = 0; tried < max_lines_before_header; ++tried) {
            rows += take_row(file, separator).value_or(Cells()).size() == width ? 1 : 0;
        }
        file.at = start;
        return rows;
    };
    return {std::ranges::max(separators, {}, fitting_rows), Cells(width),
            std::views::iota(0UZ, width) | std::ranges::to<std::vector>()};
}

}  // namespace

Result<> read_json_records(const std::filesystem::path& path,
                           const std::function<Result<>(const json::object&)>& visit) {
    BATON_LET(file, open_text(path));
    json::parse_options options;
    options.numbers = json::number_precision::precise;
    options.allow_trailing_commas = true;
    options.allow_invalid_utf16 = true;  // Scraped chats hold halves of surrogate pairs.
    json::stream_parser parser({}, options);

    const bool is_array = file.take('[');
    std::size_t records = 0;
    for (; is_array ? !file.take(']') : file.skip_blanks(); ++records) {
        const std::size_t start = file.at;
        boost::system::error_code error;
        parser.reset();
        file.at += parser.write_some(file.rest(), error);
        if (!error && !parser.done()) parser.finish(error);
        // A JSON line that was cut short is noticed only on the next.
        if (error) return file.fault(is_array ? file.at : start, "this is not valid UTF-8 JSON: " + error.message());
        const json::value record = parser.release();
        if (!record.is_object()) return file.fault(start, "expected a JSON object");
        if (const auto visited = visit(record.get_object()); !visited)
            return file.fault(start, visited.error().message);
        file.take(',');
    }
    if (file.skip_blanks()) return file.fault(file.at, "there is more text after the array");
    if (records == 0) return fail(Errc::invalid_argument, "{} holds no records", file.name);
    return {};
}

std::string value_text(const json::value& value) {
    if (value.is_double()) return std::format("{:.17g}", value.get_double());
    return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

Result<std::string> field_text(const json::object& record, std::string_view name) {
    const json::value* value = record.if_contains(name);
    if (value == nullptr || value->is_null()) return fail(Errc::invalid_argument, "\"{}\" is missing", name);
    return value_text(*value);
}

Result<> read_table(const std::filesystem::path& path, std::span<const std::string_view> columns,
                    const std::function<Result<>(std::span<const std::string>)>& visit, HeaderRow header_row) {
    BATON_LET(file, open_text(path));
    auto header = find_header(file, columns);
    const bool headless = !header && header_row == HeaderRow::optional;
    if (headless) header = imagine_header(file, columns.size());
    if (!header) return file.fault(0, std::format("expected a header with the columns {:n}", columns));

    std::size_t rows = 0;
    while (!file.rest().empty()) {
        const std::size_t start = file.at;
        std::optional<Cells> row = take_row(file, header->separator);
        if (!row) return file.fault(start, "a quote is not closed");
        Cells& cells = *row;
        if (cells.empty() || cells == header->names) continue;
        if (headless && cells.size() != columns.size()) {
            return file.fault(start,
                              std::format("{} cells, and with no header a row has just {:n}", cells.size(), columns));
        }
        if (cells.size() > header->names.size()) {
            return file.fault(start, std::format("{} cells under a header of {}", cells.size(), header->names.size()));
        }
        cells.resize(header->names.size());
        std::vector<std::string> wanted;
        for (const std::size_t position : header->positions) wanted.push_back(std::move(cells[position]));
        if (!std::ranges::all_of(wanted, is_utf8)) return file.fault(start, "this is not UTF-8 text. Save it so.");
        if (const auto visited = visit(wanted); !visited) return file.fault(start, visited.error().message);
        ++rows;
    }
    if (rows == 0) return fail(Errc::invalid_argument, "{} holds no rows", file.name);
    return {};
}

std::string folded(std::string_view name) {
    std::string letters;
    for (const unsigned char c : name) {
        if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
    }
    return letters;
}

std::optional<double> parse_number(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
    return number;
}

}  // namespace baton::measure
