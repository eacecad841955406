#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace baton::cli {

/// An option that takes one of some words, in any letter case. What `target` holds now is the default.
template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, T& target,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
    using Choice = std::pair<std::string, T>;
    std::vector<std::string> words(choices.size());
    std::ranges::transform(choices, words.begin(), &Choice::first);
    const auto take = [&target, choices](const std::string& word) {
        target = std::ranges::find(choices, word, &Choice::first)->second;
    };
    const auto held = std::ranges::find(choices, target, &Choice::second);
    return command.add_option_function<std::string>(flag, take, help)
        ->transform(CLI::IsMember(words, CLI::ignore_case))
        ->default_str(held == choices.end() ? "" : held->first);
}

}  // namespace baton::cli
