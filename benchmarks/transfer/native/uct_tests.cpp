// UCX's low-level interface, on one transport with nothing above it. Its TCP transport has no short put.

#include <uct/api/uct.h>

#include "measure/transfer/ports.hpp"
#include "ucx_loops.hpp"

namespace baton::perf {
namespace {

uct_component_h find_component(std::string_view name) {
    uct_component_h* components = nullptr;
    unsigned count = 0;
    require(uct_query_components(&components, &count));
    for (uct_component_h component : std::span(components, count)) {
        uct_component_attr_t attributes{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        require(uct_component_query(component, &attributes));
        if (attributes.name == name) return component;
    }
    check_failed("UCX has the transport", std::source_location::current());
}

template <class T>
T* bytes_as(std::string& bytes) {
    return reinterpret_cast<T*>(bytes.data());
}

/// An interface, and its endpoint to the other side.
class Uct {
public:
    Uct(const char* transport, const char* device) : component_(find_component(transport)) {
        uct_md_config_t* domain_config = nullptr;
        require(uct_md_config_read(component_, nullptr, nullptr, &domain_config));
        require(uct_md_open(component_, transport, domain_config, &domain_));
        ucs_async_context_t* events = nullptr;
        require(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &events));
        require(uct_worker_create(events, UCS_THREAD_MODE_SINGLE, &worker_));

        uct_iface_config_t* config = nullptr;
        require(uct_md_iface_config_read(domain_, transport, nullptr, nullptr, &config));
        const uct_iface_params_t where{.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
                                       .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
                                       .mode = {.device = {transport, device}}};
        require(uct_iface_open(domain_, worker_, &where, config, &interface_));
        uct_iface_progress_enable(interface_, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    }

    Result<> connect(Side& side) {
        side.while_waiting([this] { progress(); });
        uct_iface_attr_t sizes{};
        require(uct_iface_query(interface_, &sizes));
        std::string device(sizes.device_addr_len, '\0');
        std::string address(sizes.iface_addr_len, '\0');
        require(uct_iface_get_device_address(interface_, bytes_as<uct_device_addr_t>(device)));
        require(uct_iface_get_address(interface_, bytes_as<uct_iface_addr_t>(address)));
        BATON_LET(other_device, side.exchange(device));
        BATON_LET(other_address, side.exchange(address));
        const uct_ep_params_t to{
            .field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR,
            .iface = interface_,
            .dev_addr = bytes_as<uct_device_addr_t>(other_device),
            .iface_addr = bytes_as<uct_iface_addr_t>(other_address)};
        require(uct_ep_create(&to, &endpoint_));
        return {};
    }

    /// Allocates memory that the other side can put into, and learns of the other side's.
    Result<std::span<std::byte>> share(Side& side, std::size_t size) {
        uct_allocated_memory_t memory{};
        require(uct_iface_mem_alloc(interface_, size, UCT_MD_MEM_ACCESS_ALL, "mailbox", &memory));
        const std::span bytes(static_cast<std::byte*>(memory.address), size);
        std::ranges::fill(bytes, std::byte{});
        uct_md_attr_t sizes{};
        require(uct_md_query(domain_, &sizes));
        std::string key(sizes.rkey_packed_size, '\0');
        require(uct_md_mkey_pack(domain_, memory.memh, key.data()));
        BATON_LET(other_key, side.exchange(key));
        BATON_LET(other_start, side.exchange(reinterpret_cast<std::uint64_t>(memory.address)));
        require(uct_rkey_unpack(component_, other_key.data(), &remote_key_));
        remote_start_ = other_start;
        return bytes;
    }

    void progress() { uct_worker_progress(worker_); }
    void fence() { uct_ep_fence(endpoint_, 0); }

    bool put(std::uint64_t offset, std::string_view bytes) {
        return uct_ep_put_short(endpoint_, bytes.data(), bytes.size(), remote_start_ + offset, remote_key_.rkey) ==
               UCS_OK;
    }

    /// A short message is a header of 8 bytes and the rest.
    bool send(std::string_view bytes) {
        std::uint64_t header = 0;
        std::memcpy(&header, bytes.data(), sizeof header);
        bytes.remove_prefix(sizeof header);
        ucs_status_t status = UCS_OK;
        spin_until([&] {
            status = uct_ep_am_short(endpoint_, 0, header, bytes.data(), bytes.size());
            if (status == UCS_ERR_NO_RESOURCE) progress();
            return status != UCS_ERR_NO_RESOURCE;
        });
        return status == UCS_OK;
    }

    template <class Port>
    void listen(Port& port) {
        const auto handler = [](void* to, void* data, std::size_t size, unsigned /*flags*/) {
            (*static_cast<Port*>(to))({static_cast<char*>(data), size});
            return UCS_OK;
        };
        require(uct_iface_set_am_handler(interface_, 0, handler, &port, 0));
    }

private:
    uct_component_h component_;
    uct_md_h domain_ = nullptr;
    uct_worker_h worker_ = nullptr;
    uct_iface_h interface_ = nullptr;
    uct_ep_h endpoint_ = nullptr;
    uct_rkey_bundle_t remote_key_{};
    std::uint64_t remote_start_ = 0;
};

}  // namespace

Result<> run_uct(Side& side, const Job& job, const Reporter& report) {
    Uct uct = job.transport == "shm" ? Uct("posix", "memory") : Uct("tcp", "lo");
    BATON_TRY(uct.connect(side));
    const std::size_t size = job.plan.sizes.at(0);
    if (!job.plan.uses_puts()) {
        MessagePort port(uct, size);
        return side.run_messages(port, job, report);
    }
    BATON_LET(mailbox, uct.share(side, Mailbox::size(size)));
    MappedPuts wire{uct};
    PutPort port(wire, mailbox, size);
    return side.run_messages(port, job, report);
}

}  // namespace baton::perf
