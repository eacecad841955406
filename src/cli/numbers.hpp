#pragma once

#include <CLI/CLI.hpp>

namespace baton::cli {

/// Makes every numeric flag of a command and its subcommands take only a decimal number. By itself CLI11 reads "0,5"
/// as 5 and "010" as 8, and lets "nan" through any range. Call it once the flags have been added.
void require_plain_numbers(CLI::App& command);

/// As CLI::Range, for a flag whose limits would only clutter its help.
CLI::Validator between(double least, double most);

}  // namespace baton::cli
