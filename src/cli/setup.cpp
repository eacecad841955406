#include "cli/setup.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/suggestion.hpp"
#include "cli/yaml_file.hpp"
#include "cluster/discovery/settings.hpp"

namespace baton::cli {
namespace {

using Kind = Yaml::Kind;

constexpr std::array<std::string_view, 2> span_keys{"tensor_parallel_size", "pipeline_parallel_size"};
constexpr std::uint32_t max_span = 1024;

std::optional<std::uint64_t> whole_number(std::string_view text) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

class Reader {
public:
    explicit Reader(std::string file) : file_(std::move(file)) {
        for (const Setting& setting : settings_) names_.push_back(setting.key.name);
        for (const ForeignKey& key : foreign_) names_.emplace_back(key.name);
        for (const Servers& servers : setup_.servers) names_.emplace_back(servers.section);
        names_.insert(names_.end(), span_keys.begin(), span_keys.end());
        names_.insert(names_.end(), {"num_instances", "urls"});
    }

    Result<Setup> read(const Yaml& root) && {
        if (root.kind != Kind::map) {
            return fail(Errc::invalid_argument, "{}:{}: there are no settings, which are lines like \"port: 8000\"",
                        file_, std::max(root.line, 1));
        }
        BATON_TRY(read_map(root, nullptr, ""));
        setup_.model = setup_.workers["MODEL"];
        setup_.workers.erase("MODEL");
        for (Servers& servers : setup_.servers) BATON_TRY(finish(servers));
        if (!ignored_.empty()) {
            setup_.notes.push_back(std::format("{}: these keys mean nothing to Baton, and are ignored: {}", file_,
                                               boost::join(ignored_, ", ")));
        }
        return std::move(setup_);
    }

private:
    /// A key and its value.
    struct Entry {
        const Yaml& value;
        Servers* servers;  ///< The section that it is in, if any.
        std::string name;  ///< Within that.
        Origin origin;

        [[nodiscard]] std::unexpected<Error> refuse(std::string_view why) const {
            return fail(Errc::invalid_argument, "{}: {}", origin, why);
        }
        [[nodiscard]] std::string full_name() const {
            return servers != nullptr ? std::format("{}.{}", servers->section, name) : name;
        }
    };

    Result<> read_map(const Yaml& map, Servers* servers, const std::string& prefix) {
        for (const Yaml& value : map.items) {
            Entry entry{value, servers, prefix + value.key};
            entry.origin = std::format("{}:{}: {}", file_, value.line, printable(entry.full_name()));
            BATON_TRY(read_entry(entry));
        }
        return {};
    }

    Result<> read_entry(const Entry& entry) {
        const std::string& name = entry.name;
        // Such a key is only there to hold an anchor.
        if (entry.servers == nullptr && name.starts_with("x-")) return {};
        const auto* const section = std::ranges::find(setup_.servers, name, &Servers::section);
        const bool is_section = section != setup_.servers.end();
        const bool is_group =
            !is_section && std::ranges::any_of(names_, [&](auto& other) { return other.starts_with(name + "."); });
        // A dot is how messages write a level. In a file it would be a second spelling of the same key.
        if (entry.value.key.contains('.'))
            return entry.refuse("put each part on its own line, indented under the last");
        if (!is_group && !std::ranges::contains(names_, name)) return entry.refuse("no such key" + hint(name));
        if (entry.value.kind == Kind::null) return {};

        if (is_section || is_group) {
            if (entry.value.kind != Kind::map) return entry.refuse("this takes keys, indented on the lines below it");
            if (is_group) return read_map(entry.value, entry.servers, name + ".");
            if (entry.servers != nullptr) return entry.refuse("this belongs at the top level");
            Servers& servers = setup_.servers.at(section - setup_.servers.data());
            setup_.has_sections = true;
            servers.count = 1;
            return read_map(entry.value, &servers, "");
        }
        if (const auto key = std::ranges::find(foreign_, name, &ForeignKey::name); key != foreign_.end()) {
            const bool is_off = !key->off.empty() && boost::iequals(entry.value.text, key->off);
            if (!key->refusal.empty() && !is_off) return entry.refuse(std::format("not supported: {}", key->refusal));
            ignored_.insert(name);
            return {};
        }
        for (const std::string& wanted : {entry.full_name(), name}) {
            const auto setting = std::ranges::find(settings_, wanted, [](auto& one) { return one.key.name; });
            if (setting != settings_.end()) return read_setting(entry, *setting);
        }
        return read_layout(entry);
    }

    [[nodiscard]] std::string hint(const std::string& name) const {
        const auto by_flag = std::ranges::find(settings_, name, [](auto& one) { return key_for_flag(one.flag); });
        const std::string likely = by_flag != settings_.end() ? by_flag->key.name : suggest_key(name, names_);
        return likely.empty() ? "" : std::format("; did you mean {}?", likely);
    }

    static Result<std::vector<std::string>> words(const Entry& entry, bool may_be_list) {
        if (entry.value.kind == Kind::scalar) return std::vector{entry.value.text};
        if (!may_be_list) return entry.refuse("this takes one value");
        std::vector<std::string> texts;
        for (const Yaml& item : entry.value.items) {
            if (entry.value.kind == Kind::map || item.kind != Kind::scalar) {
                return entry.refuse("this takes a list of plain values");
            }
            texts.push_back(item.text);
        }
        return texts;
    }

    Result<> read_setting(const Entry& entry, const Setting& setting) {
        const Key& key = setting.key;
        // The router has one way of choosing among the workers that write answers, given in their section.
        const bool is_routing = entry.name == "router.type";
        if (entry.servers != nullptr && !setting.for_workers && !is_routing) {
            return entry.refuse("this belongs at the top level");
        }
        BATON_LET(texts, words(entry, setting.is_list));
        Result<std::string> value = boost::join(texts, ",");
        if (std::ranges::any_of(*value, [](unsigned char c) { return c < ' '; })) {
            return entry.refuse("the value has a line break or another control character");
        }
        if (key.translate != nullptr) value = key.translate(*value);
        if (!value) return entry.refuse(printable(value.error().message));
        if (value->empty()) return {};
        if (key.most > 0 && whole_number(*value) > key.most) {
            value = std::to_string(key.most);
            setup_.notes.push_back(std::format("{}: lowered to {}, the most that Baton uses", entry.origin, *value));
        }
        if (auto valid = setting.check(*value); !valid) return entry.refuse(printable(valid.error().message));

        Flags* flags = setting.for_workers ? &setup_.workers : &setup_.router;
        if (setting.for_workers && entry.servers != nullptr && !key.alike) flags = &entry.servers->flags;
        const std::string& held = flags->emplace(setting.flag, *value).first->second;
        if (held != *value) return entry.refuse("the file has already given another value, and a cluster has only one");
        return {};
    }

    /// The keys that say how many workers there are, and where.
    Result<> read_layout(const Entry& entry) {
        const bool is_span = std::ranges::contains(span_keys, entry.name);
        if (entry.servers == nullptr && !is_span) {
            return entry.refuse("this belongs, indented, under context_servers or generation_servers");
        }
        BATON_LET(texts, words(entry, entry.name == "urls"));
        if (entry.name == "urls") return read_urls(entry, texts);
        const auto number = whole_number(texts.front());
        const std::uint32_t least = is_span ? 1 : 0;
        const std::uint32_t most = is_span ? max_span : max_workers_of_a_role;
        if (!number || *number < least || *number > most) {
            return entry.refuse(std::format("{:?} is not a whole number from {} to {}", texts.front(), least, most));
        }
        numbers_[entry.full_name()] = {static_cast<std::uint32_t>(*number), entry.origin};
        return {};
    }

    Result<> read_urls(const Entry& entry, const std::vector<std::string>& texts) {
        if (texts.size() > max_workers_of_a_role) {
            return entry.refuse(std::format("a role has at most {} workers", max_workers_of_a_role));
        }
        for (const std::string& text : texts) {
            const auto url = cluster::parse_endpoint(text);
            if (!url) return entry.refuse(url.error().message);
            if (!urls_.insert(url->authority()).second) {
                return entry.refuse(url->authority() + " is listed twice; mixed_servers is for workers of both roles");
            }
            entry.servers->urls.push_back(*url);
        }
        entry.servers->urls_origin = entry.origin;
        return {};
    }

    Result<> finish(Servers& servers) {
        servers.flags.insert(setup_.workers.begin(), setup_.workers.end());
        const auto given = [&](std::string_view name) {
            const auto own = numbers_.find(std::format("{}.{}", servers.section, name));
            return own != numbers_.end() ? own : numbers_.find(std::string(name));
        };
        for (const std::string_view name : span_keys) {
            const auto size = given(name);
            if (size == numbers_.end()) continue;
            servers.span = std::max(servers.span, 1U) * size->second.first;
            if (size->second.first > 1) servers.span_origin = size->second.second;
        }
        if (!servers.urls.empty()) servers.count = servers.urls.size();
        const auto count = given("num_instances");
        if (count == numbers_.end()) return {};
        if (!servers.urls.empty() && count->second.first != servers.count) {
            return fail(Errc::invalid_argument, "{}: this is {}, and urls lists {}", count->second.second,
                        count->second.first, servers.count);
        }
        servers.count = count->second.first;
        return {};
    }

    std::string file_;
    std::vector<Setting> settings_ = declared_settings();
    std::vector<ForeignKey> foreign_ = foreign_keys();
    std::vector<std::string> names_;
    Setup setup_;
    std::set<std::string> ignored_;
    std::set<std::string> urls_;
    std::map<std::string, std::pair<std::uint32_t, Origin>> numbers_;
};

}  // namespace

Result<Setup> read_setup(const std::filesystem::path& file) {
    if (file.empty()) return Setup();
    BATON_LET(root, read_yaml(file));
    return Reader(file).read(root);
}

}  // namespace baton::cli
