#include "cli/flag_values.hpp"

#include <boost/algorithm/string/join.hpp>
#include <cstdio>
#include <memory>

#include "cli/numbers.hpp"
#include "cli/serving_flags.hpp"
#include "cli/suggestion.hpp"

namespace baton::cli {
namespace {

bool is_list(const CLI::Option& option) { return option.get_delimiter() == ','; }

void set(CLI::Option& option, const std::string& value) {
    option.clear();
    option.add_result(value)->run_callback();
}

/// Every setting, declared on a command that is never run, so that a file's values meet the flags' own checks.
struct Declarations {
    std::string model;
    router::Settings router;
    worker::ModelSettings worker;
    CLI::App for_router;
    CLI::App for_workers;
    Keys keys;
};

std::pair<cluster::FrontSettings, Flags> parse_front(const Flags& flags) {
    cluster::FrontSettings front = router::Settings().front;
    cluster::EtcdSettings etcd;
    CLI::App command;
    add_front_flags(command, front);
    add_etcd_flags(command, etcd);
    fill_flags(command, flags);
    return {front, given_flags({&command})};
}

}  // namespace

std::vector<Setting> declared_settings() {
    const auto all = std::make_shared<Declarations>();
    add_front_flags(all->for_router, all->router.front, &all->keys);
    add_routing_flags(all->for_router, all->router, &all->keys);
    add_discovery_flags(all->for_router, all->router.discovery, &all->keys);
    add_model_argument(all->for_workers, all->model, &all->keys);
    add_device_flags(all->for_workers, all->worker.devices);
    add_model_flags(all->for_workers, all->worker, &all->keys);

    std::vector<Setting> settings;
    for (CLI::App* command : {&all->for_router, &all->for_workers}) {
        require_plain_numbers(*command);
        for (CLI::Option* option : command->get_options()) {
            const std::string flag = option->get_name();
            if (flag == "--help") continue;
            Key key = all->keys[flag];
            if (key.name.empty()) key.name = key_for_flag(flag);
            const auto check = [all, option](const std::string& value) -> Result<> {
                try {
                    set(*option, value);
                } catch (const CLI::Error& error) {
                    return fail(Errc::invalid_argument, "{}", error.what());
                }
                return {};
            };
            settings.push_back({flag, key, command == &all->for_workers, is_list(*option), check});
        }
    }
    return settings;
}

Flags given_flags(const std::vector<CLI::App*>& groups) {
    Flags flags;
    for (CLI::App* group : groups) {
        for (const CLI::Option* option : group->get_options()) {
            if (option->count() == 0) continue;
            flags[option->get_name()] =
                is_list(*option) ? boost::join(option->results(), ",") : option->results().back();
        }
    }
    return flags;
}

std::vector<std::string> command_line(std::vector<std::string> words, const Flags& flags) {
    for (const auto& [flag, value] : flags) {
        if (!value.empty()) words.push_back(std::format("{}={}", flag, value));
    }
    return words;
}

void fill_flags(CLI::App& command, const Flags& flags) {
    for (const auto& [flag, value] : flags) {
        CLI::Option* option = command.get_option_no_throw(flag);
        if (option != nullptr && option->count() == 0) set(*option, value);
    }
}

void fill_router_flags(CLI::App& command, const Setup& setup) {
    Flags flags = setup.router;
    // These narrow what the wider flag says, so the file's would otherwise override the user's.
    if (command.count("--routing") > 0) flags.erase("--prefill-routing");
    if (command.count("--local-prefill") > 0) flags.erase("--local-prefill-tokens");
    fill_flags(command, flags);
}

model::DeviceOptions device_options(const Flags& flags) {
    model::DeviceOptions options;
    CLI::App command;
    add_device_flags(command, options);
    fill_flags(command, flags);
    return options;
}

cluster::FrontSettings front_settings(const Flags& flags) { return parse_front(flags).first; }

Flags front_flags(const Flags& flags) { return parse_front(flags).second; }

void show_notes(const Setup& setup) {
    for (const std::string& note : setup.notes) std::fprintf(stderr, "note: %s\n", note.c_str());
}

}  // namespace baton::cli
