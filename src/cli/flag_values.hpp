#pragma once

#include <vector>

#include "cli/setup.hpp"
#include "cluster/front.hpp"
#include "model/devices.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

/// Moves values between Flags and the commands that declare them. Values that go in must have been checked.
namespace baton::cli {

/// The flags of these commands or groups that have been given.
Flags given_flags(const std::vector<CLI::App*>& groups);

/// Appends the flags to the arguments of a `baton` command.
std::vector<std::string> command_line(std::vector<std::string> words, const Flags& flags);

/// Gives the command each of these flags that it has, and has not been given.
void fill_flags(CLI::App& command, const Flags& flags);
void fill_router_flags(CLI::App& command, const Setup& setup);

model::DeviceOptions device_options(const Flags& flags);
cluster::FrontSettings front_settings(const Flags& flags);
/// Those of a router's flags that a worker has too.
Flags front_flags(const Flags& flags);

void show_notes(const Setup& setup);

}  // namespace baton::cli
