#include "cli/numbers.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <format>

namespace baton::cli {
namespace {

bool takes_numbers(const CLI::Option* option) {
    const std::string type = option->get_type_name();
    return std::ranges::any_of(std::array{"INT", "UINT", "FLOAT"}, [&](auto name) { return type.starts_with(name); });
}

/// Returns why it cannot, or nothing. A list has already been split at its commas.
std::string make_plain(std::string& text) {
    if (text.contains(',')) return "write a number without commas, and a fraction with a point";
    if (text.empty() || boost::icontains(text, "nan")) return std::format("{:?} is not a number", text);
    while (text[0] == '0' && text[1] >= '0' && text[1] <= '9') text.erase(0, 1);
    return "";
}

}  // namespace

void require_plain_numbers(CLI::App& command) {
    for (CLI::Option* option : command.get_options(takes_numbers)) option->transform(CLI::Validator(make_plain, ""));
    // A group of options is a subcommand with no name, and get_options() has listed its flags.
    const auto has_name = [](CLI::App* other) { return !other->get_name().empty(); };
    for (CLI::App* subcommand : command.get_subcommands(has_name)) require_plain_numbers(*subcommand);
}

CLI::Validator between(double least, double most) {
    const auto test = [=, range = CLI::Range(least, most)](const std::string& text) {
        return range(text).empty() ? "" : std::format("{} is not from {} to {}", text, least, most);
    };
    return {test, ""};
}

}  // namespace baton::cli
