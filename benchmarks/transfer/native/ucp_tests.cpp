// UCX's high-level interface, which NIXL is built on. UCX_TLS chooses the transport.

#include <ucp/api/ucp.h>

#include "measure/transfer/block_loops.hpp"
#include "measure/transfer/ports.hpp"
#include "ucx_loops.hpp"

namespace baton::perf {
namespace {

const ucp_request_param_t no_options{};

/// A worker, its endpoint to the other side, and a piece of memory on each side.
class Ucp {
public:
    explicit Ucp(std::uint64_t features) {
        const ucp_params_t wanted{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features};
        require(ucp_init(&wanted, nullptr, &context_));
        const ucp_worker_params_t single{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SINGLE};
        require(ucp_worker_create(context_, &single, &worker_));
    }

    Result<> connect(Side& side) {
        side.while_waiting([this] { progress(); });
        ucp_worker_attr_t mine{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
        require(ucp_worker_query(worker_, &mine));
        BATON_LET(other, side.exchange(std::string(reinterpret_cast<char*>(mine.address), mine.address_length)));
        const ucp_ep_params_t to{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                 .address = reinterpret_cast<const ucp_address_t*>(other.data())};
        require(ucp_ep_create(worker_, &to, &endpoint_));
        return flush() ? Result<>() : peer_is_silent();
    }

    /// Registers `size` bytes at `start`, or if that is null has UCX allocate them, which lets the peer map them.
    Result<std::span<std::byte>> share(Side& side, void* start, std::size_t size) {
        const ucp_mem_map_params_t what{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                        .address = start,
                                        .length = size,
                                        .flags = start ? 0U : unsigned{UCP_MEM_MAP_ALLOCATE}};
        require(ucp_mem_map(context_, &what, &memory_));
        ucp_mem_attr_t placed{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
        require(ucp_mem_query(memory_, &placed));
        const std::span bytes(static_cast<std::byte*>(start ? start : placed.address), size);
        std::ranges::fill(bytes, std::byte{});

        void* key = nullptr;
        std::size_t key_size = 0;
        require(ucp_rkey_pack(context_, memory_, &key, &key_size));
        BATON_LET(other_key, side.exchange(std::string(static_cast<char*>(key), key_size)));
        BATON_LET(other_start, side.exchange(reinterpret_cast<std::uint64_t>(bytes.data())));
        require(ucp_ep_rkey_unpack(endpoint_, other_key.data(), &remote_key_));
        remote_start_ = other_start;
        touch_peer_memory(size);
        return bytes;
    }

    /// Starts one block on its way. It has arrived after flush().
    bool post_block(bool reads, std::span<std::byte> local, std::uint64_t offset) {
        const ucp_request_param_t options{.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH | UCP_OP_ATTR_FLAG_MULTI_SEND,
                                          .memh = memory_};
        const std::uint64_t remote = remote_start_ + offset;
        void* request = reads ? ucp_get_nbx(endpoint_, local.data(), local.size(), remote, remote_key_, &options)
                              : ucp_put_nbx(endpoint_, local.data(), local.size(), remote, remote_key_, &options);
        if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
        return !UCS_PTR_IS_ERR(request);
    }

    bool flush() { return finish(ucp_ep_flush_nbx(endpoint_, &no_options)); }
    void progress() { ucp_worker_progress(worker_); }
    void fence() { ucp_worker_fence(worker_); }

    bool put(std::uint64_t offset, std::string_view bytes) {
        return finish(
            ucp_put_nbx(endpoint_, bytes.data(), bytes.size(), remote_start_ + offset, remote_key_, &no_options));
    }

    bool send(std::string_view bytes) {
        return finish(ucp_am_send_nbx(endpoint_, 0, nullptr, 0, bytes.data(), bytes.size(), &no_options));
    }

    template <class Port>
    void listen(Port& port) {
        const ucp_am_handler_param_t handler{
            .field_mask =
                UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            .id = 0,
            .cb =
                [](void* to, const void*, std::size_t, void* data, std::size_t size, const ucp_am_recv_param_t*) {
                    (*static_cast<Port*>(to))({static_cast<char*>(data), size});
                    return UCS_OK;
                },
            .arg = &port};
        require(ucp_worker_set_am_recv_handler(worker_, &handler));
    }

private:
    bool finish(void* request) {
        if (!UCS_PTR_IS_PTR(request)) [[likely]] {
            return request == nullptr;
        }
        ucs_status_t status = UCS_INPROGRESS;
        spin_until([&] {
            progress();
            return (status = ucp_request_check_status(request)) != UCS_INPROGRESS;
        });
        ucp_request_free(request);
        return status == UCS_OK;
    }

    /// Where UCX maps the peer's memory, the first use of each page faults. A server pays that once, so it is not
    /// timed.
    void touch_peer_memory(std::size_t size) {
        void* mapped = nullptr;
        if (ucp_rkey_ptr(remote_key_, remote_start_, &mapped) != UCS_OK) return;
        for (std::size_t at = 0; at < size; at += 4096) {
            std::atomic_ref(static_cast<char*>(mapped)[at]).fetch_add(0);
        }
    }

    ucp_context_h context_ = nullptr;
    ucp_worker_h worker_ = nullptr;
    ucp_ep_h endpoint_ = nullptr;
    ucp_mem_h memory_ = nullptr;
    ucp_rkey_h remote_key_ = nullptr;
    std::uint64_t remote_start_ = 0;
};

Result<> run_blocks(Side& side, Ucp& ucp, const Job& job, const Reporter& report) {
    const Plan& plan = job.plan;
    const bool callers = plan.memory == "caller";
    BATON_LET(brought, CallerMemory::allocate(callers ? plan.workload.pool_bytes : 0, !plan.small_pages));
    BATON_LET(pool, ucp.share(side, callers ? brought.bytes().data() : nullptr, plan.workload.pool_bytes));
    BATON_TRY(side.exchange(true));
    if (!side.drives()) return follow_block_rounds(side, plan, {pool});

    const auto move = [&](const Layout& layout, const Slots& here, const Slots& there, bool reads) -> Result<Moved> {
        const std::size_t window = job.window > 0 ? job.window : layout.blocks;
        const Time start = Clock::now();
        for (std::size_t first = 0; first < layout.blocks; first += window) {
            for (std::size_t i = first; i < std::min<std::size_t>(first + window, layout.blocks); ++i) {
                const auto block = pool.subspan(layout.offset(here[i]), layout.block_bytes);
                if (!ucp.post_block(reads, block, layout.offset(there[i]))) return peer_is_silent();
            }
            if (!ucp.flush()) return peer_is_silent();
        }
        return Moved{Clock::now() - start, job.transport, job.method};
    };
    return drive_block_rounds(side, plan, {pool}, move, report);
}

}  // namespace

Result<> run_ucp(Side& side, const Job& job, const Reporter& report) {
    const bool messages = !job.plan.moves_blocks() && !job.plan.uses_puts();
    Ucp ucp(messages ? UCP_FEATURE_AM : UCP_FEATURE_RMA);
    BATON_TRY(ucp.connect(side));
    if (job.plan.moves_blocks()) return run_blocks(side, ucp, job, report);

    const std::size_t size = job.plan.sizes.at(0);
    if (messages) {
        MessagePort port(ucp, size);
        return side.run_messages(port, job, report);
    }
    BATON_LET(mailbox, ucp.share(side, nullptr, Mailbox::size(size)));
    const auto run_puts = [&](auto&& wire) {
        PutPort port(wire, mailbox, size);
        return side.run_messages(port, job, report);
    };
    return job.transport == "shm" ? run_puts(MappedPuts{ucp}) : run_puts(ucp);
}

}  // namespace baton::perf
