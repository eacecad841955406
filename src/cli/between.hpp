#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <format>
#include <string>

namespace baton::cli {

/// Unlike CLI::Range, it refuses "nan".
inline CLI::Validator between(double least, double most) {
    const auto test = [=](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= least && value <= most ? "" : std::format("{} is not from {} to {}", text, least, most);
    };
    return {test, ""};
}

}  // namespace baton::cli
