#include "model/word_splitter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <format>

#include "base/error.hpp"

namespace baton::model {
namespace {

using Words = std::vector<std::string_view>;

struct Rule {
    std::vector<std::string_view> names;
    std::vector<std::string> patterns;  ///< Each cuts up what the one before it matched, and what that left between.
    bool skips_merges = false;
};

std::vector<Rule> rules() {
    const std::string ending = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])";
    const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
    const std::string spaces = R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
    const std::string gpt2 = R"('(?:[stmd]|[rv]e|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    const auto like_llama3 = [&](std::string_view letter, std::string_view number) {
        return std::format(R"({0}|{1}[{2}]+|{3}| ?[^\s{2}\p{{N}}]+[\r\n]*|{4})", ending, lead, letter, number, spaces);
    };
    // To llama.cpp, a letter beyond ASCII is of both cases.
    const auto by_case = [&](std::string_view after, std::string_view number) {
        return std::format(R"({0}(?:{1}*{2}+|{1}+{2}*){3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{5})", lead,
                           R"([^\P{L}a-z])", R"([^\P{L}A-Z])", after, number, spaces);
    };
    const std::string letter = R"(\p{L})";
    const std::string digit = R"(\p{N})";
    const std::string digits = R"(\p{N}{1,3})";
    return {
        {{"gpt-2", "phi-2", "mpt", "olmo"}, {gpt2}},
        {{"smollm", "starcoder", "refact", "command-r", "exaone"}, {digit, gpt2}},
        {{"llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "lfm2"},
         {like_llama3(letter, digits)},
         true},
        {{"dbrx", "smaug-bpe", "glm4"}, {like_llama3(letter, digits)}},
        {{"qwen2", "deepseek-r1-qwen", "stablelm2", "hunyuan"}, {like_llama3(letter, digit)}},
        {{"qwen35"}, {like_llama3(R"(\p{L}\p{M})", digit)}},
        {{"gpt-4o", "llama4", "minimax-m2"}, {by_case("(?:" + ending + ")?", digits)}},
        {{"tekken"}, {by_case("", digit)}, true},
    };
}

/// Blocks in which no character has changed its class, or become a letter, mark or number, since Unicode 15.1. That is
/// llama.cpp's version, and PCRE2's moves on.
constexpr auto settled_blocks = std::to_array<std::pair<char32_t, char32_t>>({
    {0x0000, 0x07FF},    // Latin to N'Ko, with Greek, Cyrillic, Hebrew and Arabic
    {0x0900, 0x0BFF},    // Devanagari to Tamil
    {0x0D00, 0x17FF},    // Malayalam to Khmer, with Thai
    {0x1D00, 0x9FFF},    // accented letters, punctuation, symbols, kana and ideographs
    {0xAC00, 0xD7FF},    // Hangul
    {0xE000, 0xFFFF},    // private use, ligatures and full-width forms
    {0x1F000, 0x1FAFF},  // emoji
});

bool is_settled(std::string_view text) {
    for (const char* at = text.begin(); at != text.end();) {
        const char32_t code = boost::nowide::utf::utf_traits<char>::decode(at, text.end());
        const auto holds_it = [code](auto block) { return code >= block.first && code <= block.second; };
        if (!std::ranges::any_of(settled_blocks, holds_it)) return false;
    }
    return true;
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::shared_ptr<const pcre2_code> compile(std::string_view pattern) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    std::shared_ptr<pcre2_code> code(
        pcre2_compile(bytes_of(pattern), pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
        pcre2_code_free);
    check(code != nullptr, "a splitter's pattern compiles");
    // Where this fails, the pattern is interpreted.
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    return code;
}

/// False if PCRE2 reached a limit of its own.
bool cut(const pcre2_code& pattern, std::string_view text, pcre2_match_data& match, Words& words) {
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(&match);
    while (!text.empty()) {
        const int outcome = pcre2_match(&pattern, bytes_of(text), text.size(), 0, PCRE2_NO_UTF_CHECK, &match, nullptr);
        if (outcome == PCRE2_ERROR_NOMATCH) break;
        if (outcome < 0) return false;
        if (found[0] > 0) words.push_back(text.substr(0, found[0]));
        words.push_back(text.substr(found[0], found[1] - found[0]));
        text.remove_prefix(found[1]);
    }
    if (!text.empty()) words.push_back(text);
    return true;
}

}  // namespace

std::optional<WordSplitter> WordSplitter::named(std::string_view name) {
    for (const Rule& rule : rules()) {
        if (!std::ranges::contains(rule.names, name)) continue;
        WordSplitter splitter;
        for (const std::string& pattern : rule.patterns) splitter.patterns_.push_back(compile(pattern));
        splitter.skips_merges_ = rule.skips_merges;
        return splitter;
    }
    return std::nullopt;
}

std::vector<std::string_view> WordSplitter::names() {
    std::vector<std::string_view> all;
    for (const Rule& rule : rules()) all.append_range(rule.names);
    return all;
}

std::optional<Words> WordSplitter::split(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                               pcre2_match_data_free);
    if (!match || !is_settled(text)) return std::nullopt;
    Words words{text};
    for (const auto& pattern : patterns_) {
        for (const std::string_view part : std::exchange(words, {})) {
            if (!cut(*pattern, part, *match, words)) return std::nullopt;
        }
    }
    return words;
}

}  // namespace baton::model
