#include "cli/yaml_file.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace baton::cli {
namespace {

using Kind = Yaml::Kind;
using YAML::anchor_t;
using YAML::Mark;

constexpr std::size_t max_file_bytes = 256 << 10;
constexpr std::size_t max_text_bytes = 4096;
constexpr std::size_t max_depth = 16;
constexpr std::size_t max_values = 10'000;

/// Builds the tree from the parser's events. yaml-cpp's own tree has no limits, may have cycles, and leaves merge keys
/// and repeated keys as they are. Throwing is the only way to stop the parser.
class Builder final : public YAML::EventHandler {
public:
    Yaml root;

    void OnDocumentStart(const Mark& mark) override {
        // At such a character the parser would give empty documents for ever.
        if (mark.pos == document_.pos) refuse(mark.line + 1, "no value can begin here; is there a stray comma?");
        document_ = mark;
    }
    void OnDocumentEnd() override { anchors_.clear(); }
    void OnNull(const Mark& mark, anchor_t anchor) override { add(begin(Kind::null, mark), anchor); }
    void OnScalar(const Mark& mark, const std::string&, anchor_t anchor, const std::string& text) override {
        Yaml value = begin(Kind::scalar, mark);
        if (text.size() > max_text_bytes) refuse(value.line, std::format("a value is over {} bytes", max_text_bytes));
        value.text = text;
        add(std::move(value), anchor);
    }
    void OnAlias(const Mark& mark, anchor_t anchor) override {
        const auto found = anchors_.find(anchor);
        if (found == anchors_.end()) refuse(mark.line + 1, "an alias is inside the value that it stands for");
        count_all(found->second, open_.size(), mark.line + 1);
        Yaml copy = found->second;
        copy.line = mark.line + 1;
        add(std::move(copy), YAML::NullAnchor);
    }
    void OnSequenceStart(const Mark& mark, const std::string&, anchor_t anchor, YAML::EmitterStyle::value) override {
        open_.emplace_back(begin(Kind::list, mark), anchor);
    }
    void OnMapStart(const Mark& mark, const std::string&, anchor_t anchor, YAML::EmitterStyle::value) override {
        open_.emplace_back(begin(Kind::map, mark), anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

private:
    [[noreturn]] static void refuse(int line, const std::string& why) {
        Mark mark;
        mark.line = line - 1;
        throw YAML::Exception(mark, why);
    }

    void count(std::size_t depth, int line) {
        if (depth > max_depth) refuse(line, std::format("values are nested more than {} deep", max_depth));
        if (++values_ > max_values) refuse(line, std::format("there are over {} values, counting aliases", max_values));
    }

    void count_all(const Yaml& value, std::size_t depth, int line) {
        count(depth, line);
        for (const Yaml& item : value.items) count_all(item, depth + 1, line);
    }

    Yaml begin(Kind kind, const Mark& mark) {
        count(open_.size(), mark.line + 1);
        return {.kind = kind, .line = mark.line + 1};
    }

    void add(Yaml value, anchor_t anchor) {
        if (anchor != YAML::NullAnchor) anchors_[anchor] = value;
        if (!open_.empty()) {
            open_.back().first.items.push_back(std::move(value));
        } else if (root.kind == Kind::null) {
            root = std::move(value);
        } else if (value.kind != Kind::null) {
            refuse(document_.line + 1, "a second document begins here, and a file may have only one");
        }
    }

    void close() {
        auto [value, anchor] = std::move(open_.back());
        open_.pop_back();
        if (value.kind == Kind::map) value.items = entries(std::move(value.items));
        add(std::move(value), anchor);
    }

    /// `items` has keys and values by turns.
    static std::vector<Yaml> entries(std::vector<Yaml> items) {
        std::vector<Yaml> own;
        std::vector<Yaml> merged;
        std::set<std::string> keys;
        for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
            const Yaml& key = items[i];
            Yaml& value = items[i + 1];
            if (key.kind != Kind::scalar) refuse(key.line, "a key must be a word");
            if (!keys.insert(key.text).second) refuse(key.line, key.text + " is given twice");
            value.key = key.text;
            value.line = key.line;
            if (key.text != "<<") {
                own.push_back(std::move(value));
            } else if (value.kind == Kind::list) {
                merged = std::move(value.items);
            } else {
                merged.push_back(std::move(value));
            }
        }
        for (Yaml& map : merged) {
            if (map.kind != Kind::map) refuse(map.line, "<< takes a map, or a list of maps");
            for (Yaml& entry : map.items) {
                if (keys.insert(entry.key).second) own.push_back(std::move(entry));
            }
        }
        return own;
    }

    std::vector<std::pair<Yaml, anchor_t>> open_;
    std::map<anchor_t, Yaml> anchors_;
    std::size_t values_ = 0;
    Mark document_ = Mark::null_mark();
};

/// What editors and web pages put in a file that the parser's own messages do not point to.
std::string_view likely_cause(std::string_view text) {
    if (text.contains("\n\t")) return " (YAML is indented with spaces, and this file has tabs)";
    if (text.contains("\xc2\xa0")) return " (the file has no-break spaces, where YAML needs plain ones)";
    if (text.contains("```")) return " (the file has Markdown's ``` in it)";
    return text.contains('\r') && !text.contains('\n') ? " (the file's lines end in CR alone, and need LF)" : "";
}

}  // namespace

Result<Yaml> read_yaml(const std::filesystem::path& file) {
    std::ifstream stream(file, std::ios::binary);
    std::string text(max_file_bytes + 1, '\0');
    text.resize(stream.read(text.data(), std::ssize(text)).gcount());
    if (text.size() > max_file_bytes) {
        return fail(Errc::invalid_argument, "{} is over {} KiB, too large for settings", file.string(),
                    max_file_bytes >> 10);
    }
    if (!stream.eof()) return fail_errno("cannot read " + file.string());

    Builder builder;
    try {
        std::istringstream input(text);
        for (YAML::Parser parser(input); parser.HandleNextDocument(builder);) {
        }
    } catch (const YAML::Exception& error) {
        return fail(Errc::invalid_argument, "{}:{}: {}{}", file.string(), std::max(error.mark.line + 1, 1),
                    printable(error.msg), likely_cause(text));
    }
    return std::move(builder.root);
}

}  // namespace baton::cli
