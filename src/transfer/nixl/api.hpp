#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "baton/result.hpp"

/// NIXL's wheel has no headers, so what we use of its C API is declared here.
namespace baton::transfer::nixl {

/// The API's handles are pointers to these.
struct Agent;
struct Backend;
struct Params;
struct MemoryKinds;
struct Options;
struct Registration;
struct Ranges;
struct Request;
struct Notifications;

/// Errors are negative.
enum class Status : int { done = 0, in_progress = 1 };
enum class Memory : int { host = 0 };
enum class Direction : int { write = 1 };

struct AgentConfig {
    bool progress_thread = false;
    bool listen_thread = false;
    int listen_port = 0;
    int locking = 0;  ///< None.
    unsigned workers = 1;
    std::uint64_t progress_delay_us = 0;
    std::uint64_t listen_delay_us = 0;
    bool telemetry = false;
};

// Each is "nixl_capi_" and this name in the library.
#define BATON_NIXL_CALLS(X)                                                                                    \
    X(create_configured_agent, const char*, const AgentConfig*, Agent**)                                       \
    X(destroy_agent, Agent*)                                                                                   \
    X(get_plugin_params, Agent*, const char*, MemoryKinds**, Params**)                                         \
    X(destroy_mem_list, MemoryKinds*)                                                                          \
    X(params_add, Params*, const char*, const char*)                                                           \
    X(destroy_params, Params*)                                                                                 \
    X(create_backend, Agent*, const char*, Params*, Backend**)                                                 \
    X(destroy_backend, Backend*)                                                                               \
    X(create_reg_dlist, Memory, Registration**)                                                                \
    X(reg_dlist_add_desc, Registration*, std::uintptr_t, std::size_t, std::uint64_t, const void*, std::size_t) \
    X(destroy_reg_dlist, Registration*)                                                                        \
    X(register_mem, Agent*, Registration*, Options*)                                                           \
    X(get_local_md, Agent*, void**, std::size_t*)                                                              \
    X(load_remote_md, Agent*, const void*, std::size_t, char**)                                                \
    X(create_xfer_dlist, Memory, Ranges**)                                                                     \
    X(xfer_dlist_add_desc, Ranges*, std::uintptr_t, std::size_t, std::uint64_t)                                \
    X(destroy_xfer_dlist, Ranges*)                                                                             \
    X(create_opt_args, Options**)                                                                              \
    X(opt_args_set_notif_msg, Options*, const void*, std::size_t)                                              \
    X(opt_args_set_has_notif, Options*, bool)                                                                  \
    X(destroy_opt_args, Options*)                                                                              \
    X(create_xfer_req, Agent*, Direction, Ranges*, Ranges*, const char*, Request**, Options*)                  \
    X(post_xfer_req, Agent*, Request*, Options*)                                                               \
    X(get_xfer_status, Agent*, Request*)                                                                       \
    X(release_xfer_req, Agent*, Request*)                                                                      \
    X(destroy_xfer_req, Request*)                                                                              \
    X(gen_notif, Agent*, const char*, const void*, std::size_t, Options*)                                      \
    X(create_notif_map, Notifications**)                                                                       \
    X(get_notifs, Agent*, Notifications*, Options*)                                                            \
    X(notif_map_get_notif, Notifications*, const char*, std::size_t, const void**, std::size_t*)               \
    X(notif_map_clear, Notifications*)                                                                         \
    X(destroy_notif_map, Notifications*)

struct Api {
    // NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define BATON_DECLARE(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
    BATON_NIXL_CALLS(BATON_DECLARE)
#undef BATON_DECLARE
    // NOLINTEND(bugprone-macro-parentheses)
};

/// The plug-in that moves the bytes.
inline constexpr const char* plugin = "UCX";

/// Says what it has loaded. The rest are for after it has succeeded, from any thread.
Result<std::string> load();

const Api& api();

/// "NIXL cannot `action`", if `status` is an error. NIXL logs the reason itself, and does not return it.
Result<> checked(Status status, std::string_view action);

template <class T>
using Owned = std::unique_ptr<T, Status (*)(T*)>;

/// An agent with no back end yet, and the plug-in's default parameters.
struct Bare {
    Owned<Agent> agent{nullptr, api().destroy_agent};
    Owned<Params> params{nullptr, api().destroy_params};
};
Result<Bare> create_agent();

}  // namespace baton::transfer::nixl
