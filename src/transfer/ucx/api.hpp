#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "baton/result.hpp"

// clang-format off
#define BATON_UCX_CALLS(X) \
    X(ucp_get_version) X(ucs_status_string) X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) \
    X(ucp_init_version) X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_query) X(ucp_worker_release_address) \
    X(ucp_worker_set_am_recv_handler) X(ucp_worker_get_efd) X(ucp_worker_arm) X(ucp_worker_progress) \
    X(ucp_mem_map) X(ucp_mem_unmap) X(ucp_rkey_pack) X(ucp_rkey_buffer_release) X(ucp_ep_rkey_unpack) \
    X(ucp_rkey_destroy) X(ucp_ep_create) X(ucp_ep_close_nbx) X(ucp_ep_flush_nbx) X(ucp_put_nbx) X(ucp_am_send_nbx) \
    X(ucp_request_check_status) X(ucp_request_free)
// clang-format on

namespace baton::transfer::ucx {

/// UCP, which is loaded at run time.
struct Api {
    // NOLINTBEGIN(bugprone-macro-parentheses): it declares the library's own names.
#define BATON_DECLARE(name) decltype(&::name) name = nullptr;
    BATON_UCX_CALLS(BATON_DECLARE)
#undef BATON_DECLARE
    // NOLINTEND(bugprone-macro-parentheses)
};

/// Says which version it has loaded. The rest are for after it has succeeded, from any thread.
Result<std::string> load();

const Api& api();

/// "UCX cannot `action`: " and its words, unless `status` is a success.
Result<> checked(ucs_status_t status, std::string_view action);

/// The process's context for peers on loopback, or for all others. It is made on first use, and stays.
Result<ucp_context_h> context(bool loopback);

}  // namespace baton::transfer::ucx
