#include "measure/serving/workload/data_file.hpp"

#include <algorithm>
#include <array>
#include <boost/json/stream_parser.hpp>
#include <boost/json/value.hpp>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <cmath>
#include <fstream>
#include <vector>

#include "base/error.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

constexpr std::size_t max_file_bytes = std::size_t{2} << 30;
constexpr std::size_t max_lines_before_header = 20;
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

    bool take(char wanted) {
        const bool found = skip_blanks() && text[at] == wanted;
        at += found ? 1 : 0;
        return found;
    }

    std::string_view take_line() {
        const std::string_view line = rest().substr(0, rest().find_first_of("\r\n"));
        at += line.size();
        at += rest().starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest().size());
        return line;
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

std::vector<std::string> split_cells(std::string_view line, char separator) {
    using Syntax = boost::escaped_list_separator<char>;
    const Syntax syntax("", std::string(1, separator), "\"");
    std::vector<std::string> cells;
    for (std::string cell : boost::tokenizer<Syntax, std::string_view::iterator>(line, syntax)) {
        cell.erase(cell.find_last_not_of(blank) + 1).erase(0, cell.find_first_not_of(blank));
        cells.push_back(std::move(cell));
    }
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return cells;
}

struct Header {
    char separator;
    std::vector<std::string> names;
    std::vector<std::size_t> positions;  ///< Of the wanted columns.
};

std::optional<Header> find_header(Cursor& file, std::span<const std::string_view> columns) {
    for (std::size_t tried = 0; tried < max_lines_before_header; ++tried) {
        const std::string_view line = file.take_line();
        for (const char separator : {',', ';', '\t'}) {
            Header header{separator, split_cells(line, separator)};
            for (const std::string_view column : columns) {
                const auto found = std::ranges::find(header.names, folded(column), folded);
                if (found != header.names.end()) header.positions.push_back(found - header.names.begin());
            }
            if (header.positions.size() == columns.size()) return header;
        }
    }
    return std::nullopt;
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

Result<> read_table(const std::filesystem::path& path, std::span<const std::string_view> columns,
                    const std::function<Result<>(std::span<const std::string>)>& visit) {
    BATON_LET(file, open_text(path));
    const auto header = find_header(file, columns);
    if (!header) return file.fault(0, std::format("expected a header with the columns {:n}", columns));

    std::size_t rows = 0;
    while (!file.rest().empty()) {
        const std::size_t start = file.at;
        std::vector<std::string> cells = split_cells(file.take_line(), header->separator);
        if (cells.empty() || cells == header->names) continue;
        if (cells.size() > header->names.size()) {
            return file.fault(start, std::format("{} cells under a header of {}", cells.size(), header->names.size()));
        }
        cells.resize(header->names.size());
        std::vector<std::string> wanted;
        for (const std::size_t position : header->positions) wanted.push_back(std::move(cells[position]));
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
