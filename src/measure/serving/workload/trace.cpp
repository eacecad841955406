#include "measure/serving/workload/trace.hpp"

#include <algorithm>
#include <array>
#include <boost/json/value.hpp>
#include <cmath>
#include <cstring>
#include <ctime>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

enum SeedKind : std::uint8_t { shared_block, own_tokens };

/// An empty prompt or answer cannot be asked for, so 0 becomes 1.
Result<std::uint32_t> token_count(std::string_view name, std::string_view text) {
    const auto number = parse_number(text);
    // "2.000" is two thousand in much of the world.
    if (!number || *number < 0 || *number > max_length || *number != std::floor(*number) || text.ends_with(".000")) {
        return fail(Errc::invalid_argument, "{} is \"{}\", not a whole number from 0 to {} without separators", name,
                    printable(text), max_length);
    }
    return std::max<std::uint32_t>(1, *number);
}

Result<std::uint32_t> token_count(const json::object& row, std::string_view name) {
    return field_text(row, name).and_then([&](const std::string& text) { return token_count(name, text); });
}

/// A double keeps a date of today to a quarter of a microsecond.
std::optional<double> parse_time(std::string text) {
    if (const auto plain = parse_number(text)) return plain;
    std::ranges::replace(text, 'T', ' ');
    std::ranges::replace(text, '/', '-');
    std::tm fields{};
    const char* rest = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
    if (rest == nullptr || fields.tm_year < 0) return std::nullopt;  // A short year may be a day or a month.
    double fraction = 0;
    if (*rest == '.' || *rest == ',') {
        const std::size_t digits = std::strspn(++rest, "0123456789");
        fraction = parse_number("0." + std::string(rest, digits)).value_or(0);
        rest += digits;
    }
    if (*rest != '\0') rest = strptime(rest, " %z", &fields);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
    const auto zone = fields.tm_gmtoff;
    return static_cast<double>(timegm(&fields) - zone) + fraction;
}

Result<std::vector<Stretch>> shared_blocks(const json::value& ids, std::uint32_t length, std::uint32_t block_tokens) {
    if (!ids.is_array()) return fail(Errc::invalid_argument, "hash_ids is not a list");
    std::vector<Stretch> blocks;
    std::uint32_t left = length;
    for (const json::value& id : ids.get_array()) {
        if (!id.is_number() && !id.is_string()) {
            return fail(Errc::invalid_argument, "hash_ids holds {}, which is no id", printable(value_text(id)));
        }
        if (left == 0) {
            return fail(Errc::invalid_argument, "{} hash_ids are too many for {} tokens in blocks of {}",
                        ids.get_array().size(), length, block_tokens);
        }
        const std::uint64_t seed = std::ranges::fold_left(value_text(id), std::uint64_t{shared_block}, mix);
        blocks.push_back({seed, std::min(left, block_tokens)});
        left -= blocks.back().length;
    }
    return blocks;
}

void add(Trace& trace, TraceRequest request, std::uint32_t input_tokens) {
    const std::uint32_t own = input_tokens - length_of(request.prompt);
    if (own > 0) request.prompt.push_back({mix(own_tokens, trace.size()), own});
    trace.push_back(std::move(request));
}

Trace in_order(Trace trace) {
    std::ranges::stable_sort(trace, {}, &TraceRequest::arrival_s);
    const double first = trace.front().arrival_s;
    for (TraceRequest& request : trace) request.arrival_s -= first;
    return trace;
}

std::uint32_t scaled(std::uint32_t length, double scale) {
    return static_cast<std::uint32_t>(std::clamp<double>(std::round(length * scale), 1, max_length));
}

}  // namespace

Result<Trace> read_mooncake_trace(const std::filesystem::path& path, std::uint32_t block_tokens) {
    Trace trace;
    BATON_TRY(read_json_records(path, [&](const json::object& row) -> Result<> {
        BATON_LET(timestamp, field_text(row, "timestamp"));
        const auto milliseconds = parse_number(timestamp);
        if (!milliseconds) return fail(Errc::invalid_argument, "timestamp is {}, not a number", printable(timestamp));
        BATON_LET(input, token_count(row, "input_length"));
        BATON_LET(output, token_count(row, "output_length"));
        TraceRequest request{.arrival_s = *milliseconds / 1000, .output_tokens = output};
        if (const json::value* ids = row.if_contains("hash_ids"); ids != nullptr && !ids->is_null()) {
            BATON_LET(blocks, shared_blocks(*ids, input, block_tokens));
            request.prompt = std::move(blocks);
        }
        add(trace, std::move(request), input);
        return {};
    }));
    return in_order(std::move(trace));
}

Result<Trace> read_azure_trace(const std::filesystem::path& path) {
    static constexpr auto columns = std::to_array<std::string_view>({"TIMESTAMP", "ContextTokens", "GeneratedTokens"});
    Trace trace;
    BATON_TRY(read_table(path, columns, [&](std::span<const std::string> cells) -> Result<> {
        const auto time = parse_time(cells[0]);
        if (!time) {
            return fail(Errc::invalid_argument,
                        "TIMESTAMP is \"{}\", not seconds or a time like 2024-05-31 18:15:46.68", printable(cells[0]));
        }
        BATON_LET(input, token_count(columns[1], cells[1]));
        BATON_LET(output, token_count(columns[2], cells[2]));
        add(trace, {.arrival_s = *time, .output_tokens = output}, input);
        return {};
    }));
    return in_order(std::move(trace));
}

void scale_lengths(Trace& trace, double input_scale, double output_scale) {
    for (TraceRequest& request : trace) {
        // Rounding the blocks' ends, not their lengths, keeps the total right.
        std::uint32_t end = 0;
        std::uint32_t scaled_start = 0;
        for (Stretch& stretch : request.prompt) {
            end += stretch.length;
            stretch.length = scaled(end, input_scale) - scaled_start;
            scaled_start += stretch.length;
        }
        request.output_tokens = scaled(request.output_tokens, output_scale);
    }
}

}  // namespace baton::measure
