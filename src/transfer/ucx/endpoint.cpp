#if __has_include(<ucp/api/ucp.h>)

#include "transfer/ucx/endpoint.hpp"

#include <poll.h>

#include <deque>
#include <map>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/memory/registry.hpp"
#include "transfer/ucx/api.hpp"

namespace baton::transfer::ucx {
namespace {

constexpr unsigned note_message = 1;
/// Past these, puts go in the stream.
constexpr std::size_t max_keyed_regions = 64;
constexpr std::size_t max_leaving = 256;
/// A forced close needs nothing of the peer, so this is only a backstop.
constexpr std::chrono::milliseconds closing_time{100};

struct Key {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::string packed;
};

struct Card {
    std::string worker;
    Key staging;
};

/// Memory of the peer's.
struct Target {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    ucp_rkey_h key = nullptr;
};

/// What a call that does not block returns. Letting go of one does not cancel it.
class Request {
public:
    Request() = default;
    explicit Request(ucs_status_ptr_t returned) : returned_(returned) {}

    [[nodiscard]] ucs_status_t status() const {
        return UCS_PTR_IS_PTR(returned_.get()) ? api().ucp_request_check_status(returned_.get())
                                               : UCS_PTR_STATUS(returned_.get());
    }

private:
    struct Free {
        void operator()(void* returned) const {
            if (UCS_PTR_IS_PTR(returned)) api().ucp_request_free(returned);
        }
    };
    std::unique_ptr<void, Free> returned_;
};

class UcxEndpoint final : public staged::Endpoint, KeyedPuts {
public:
    UcxEndpoint(ucp_context_h context, Setup setup) : context_(context), setup_(std::move(setup)) {}

    ~UcxEndpoint() override {
        if (endpoint_ != nullptr) {
            const ucp_request_param_t force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
            const Request closing(api().ucp_ep_close_nbx(endpoint_, &force));
            const Time deadline = Clock::now() + closing_time;
            while (closing.status() == UCS_INPROGRESS && Clock::now() < deadline) api().ucp_worker_progress(worker_);
        }
        landing_.clear();
        for (Leaving& leaving : leaving_) leaving.request = {};
        for (ucp_rkey_h key : keys_) api().ucp_rkey_destroy(key);
        if (worker_ != nullptr) api().ucp_worker_destroy(worker_);
        for (ucp_mem_h memory : registered_) api().ucp_mem_unmap(context_, memory);
    }

    Result<> start() {
        const ucp_worker_params_t params{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SERIALIZED};
        BATON_TRY(checked(api().ucp_worker_create(context_, &params, &worker_), "create a worker"));
        const ucp_am_handler_param_t handler{
            .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                          UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            .id = note_message,
            .flags = UCP_AM_FLAG_WHOLE_MSG,
            .cb = on_note,
            .arg = this};
        BATON_TRY(checked(api().ucp_worker_set_am_recv_handler(worker_, &handler), "take messages"));
        return checked(api().ucp_worker_get_efd(worker_, &descriptor_), "give a descriptor to sleep on");
    }

    Result<std::string> card() override {
        BATON_LET(key, register_memory(std::as_writable_bytes(setup_.staging)));
        ucp_worker_attr_t worker{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
        BATON_TRY(checked(api().ucp_worker_query(worker_, &worker), "give its address"));
        const Card card{{reinterpret_cast<const char*>(worker.address), worker.address_length}, key};
        api().ucp_worker_release_address(worker_, worker.address);
        return codec::encode(card);
    }

    Result<> connect(std::string_view bytes) override {
        const auto card = codec::decode<Card>(bytes);
        if (!card || card->staging.size != setup_.staging.size()) return fail(Errc::protocol, "its card is malformed");
        const auto on_error = [](void* self, ucp_ep_h, ucs_status_t status) {
            static_cast<UcxEndpoint*>(self)->status_ = status;
        };
        const ucp_ep_params_t params{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                     .address = reinterpret_cast<const ucp_address_t*>(card->worker.data()),
                                     .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                     .err_handler = {on_error, this}};
        BATON_TRY(checked(api().ucp_ep_create(worker_, &params, &endpoint_), "reach it"));
        return unpack(card->staging).transform([&](const Target& target) { staging_ = target; });
    }

    Result<> put(std::size_t from, std::size_t to, std::size_t length, std::string_view note) override {
        const ucp_request_param_t registered{.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH, .memh = registered_.front()};
        const ucp_request_param_t plain{};
        landing_.push_back({Request(api().ucp_put_nbx(endpoint_, &setup_.staging[from], length, staging_.address + to,
                                                      staging_.key, &registered)),
                            Request(api().ucp_ep_flush_nbx(endpoint_, &plain)), std::string(note), puts_made_});
        return collect();
    }

    Result<> tell(std::string_view note) override {
        send_note(std::string(note));
        return collect();
    }

    Result<bool> progress() override {
        const bool worked = api().ucp_worker_progress(worker_) != 0;
        const std::size_t landing = landing_.size();
        BATON_TRY(collect());
        return worked || landing_.size() != landing;
    }

    [[nodiscard]] int descriptor() const override { return descriptor_; }

    bool arm() override {
        // A descriptor that is readable already will not be signalled again.
        pollfd readable{descriptor_, POLLIN, 0};
        return api().ucp_worker_arm(worker_) == UCS_OK && poll(&readable, 1, 0) == 0;
    }

    KeyedPuts* keyed_puts() override { return this; }
    [[nodiscard]] bool has_unlanded_puts() const override { return puts_landed_ != puts_made_; }

private:
    /// A slice on its way.
    struct Landing {
        Request put;
        Request flush;
        std::string note;
        std::uint64_t puts_covered = 0;
    };
    /// A note or a direct put whose bytes UCX may still read.
    struct Leaving {
        std::string bytes;
        Request request;
    };

    static ucs_status_t on_note(void* self, const void* /*header*/, std::size_t /*header_length*/, void* data,
                                std::size_t length, const ucp_am_recv_param_t* param) {
        const bool is_here = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0;
        static_cast<UcxEndpoint*>(self)->setup_.hear({static_cast<const char*>(data), is_here ? length : 0});
        return UCS_OK;
    }

    std::optional<std::string> make_key(const std::shared_ptr<const LocalRegion>& region) override {
        if (registered_.size() > max_keyed_regions) return std::nullopt;
        const auto key = register_memory(region->bytes);
        if (!key) return std::nullopt;
        setup_.exposed.push_back(region);
        return codec::encode(*key);
    }

    Result<> take_key(RegionId region, std::string_view bytes) override {
        const auto key = codec::decode<Key>(bytes);
        if (!key || keys_.size() > max_keyed_regions) return fail(Errc::protocol, "it sent a bad key, or too many");
        return unpack(*key).transform([&](const Target& target) { targets_[region] = target; });
    }

    void drop_key(RegionId region) override { targets_.erase(region); }
    [[nodiscard]] bool has_key(RegionId region) const override { return targets_.contains(region); }

    bool put_short(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) override {
        const Target& target = targets_.at(region);
        if (offset > target.size || bytes.size() > target.size - offset || leaving_.size() >= max_leaving) return false;
        // UCX chooses a lane by size, and keeps no order between lanes.
        if (has_unlanded_puts() && bytes.size() != put_bytes_) return false;
        put_bytes_ = bytes.size();
        ++puts_made_;
        Leaving& put = leaving_.emplace_back(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
        const ucp_request_param_t plain{};
        put.request = Request(
            api().ucp_put_nbx(endpoint_, put.bytes.data(), bytes.size(), target.address + offset, target.key, &plain));
        if (put.request.status() == UCS_OK) leaving_.pop_back();
        return true;
    }

    Result<Key> register_memory(std::span<std::byte> bytes) {
        const ucp_mem_map_params_t params{
            .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
            .address = bytes.data(),
            .length = bytes.size()};
        ucp_mem_h memory = nullptr;
        BATON_TRY(checked(api().ucp_mem_map(context_, &params, &memory), "register memory (see ulimit -l)"));
        registered_.push_back(memory);
        void* packed = nullptr;
        std::size_t size = 0;
        BATON_TRY(checked(api().ucp_rkey_pack(context_, memory, &packed, &size), "pack a key"));
        Key key{reinterpret_cast<std::uintptr_t>(bytes.data()), bytes.size(), {static_cast<char*>(packed), size}};
        api().ucp_rkey_buffer_release(packed);
        return key;
    }

    Result<Target> unpack(const Key& key) {
        Target target{key.address, key.size};
        BATON_TRY(checked(api().ucp_ep_rkey_unpack(endpoint_, key.packed.data(), &target.key), "use the peer's key"));
        keys_.push_back(target.key);
        return target;
    }

    void send_note(std::string bytes) {
        Leaving& note = leaving_.emplace_back(std::move(bytes));
        const ucp_request_param_t eager{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
        note.request = Request(
            api().ucp_am_send_nbx(endpoint_, note_message, nullptr, 0, note.bytes.data(), note.bytes.size(), &eager));
    }

    /// False while it is in flight, and for good if it has failed.
    bool is_done(const Request& request) {
        const ucs_status_t status = request.status();
        if (UCS_STATUS_IS_ERR(status) && status_ == UCS_OK) status_ = status;
        return status == UCS_OK;
    }

    /// Sends the notes of the slices that have landed, and lets go of what has left.
    Result<> collect() {
        for (; !landing_.empty() && is_done(landing_[0].put) && is_done(landing_[0].flush); landing_.pop_front()) {
            puts_landed_ = landing_[0].puts_covered;
            send_note(std::move(landing_[0].note));
        }
        while (!leaving_.empty() && is_done(leaving_[0].request)) leaving_.pop_front();
        return checked(status_, "reach it any more");
    }

    ucp_context_h context_;
    Setup setup_;
    ucp_worker_h worker_ = nullptr;
    int descriptor_ = -1;
    ucp_ep_h endpoint_ = nullptr;
    ucs_status_t status_ = UCS_OK;
    std::vector<ucp_mem_h> registered_;  ///< The staging memory first.
    std::vector<ucp_rkey_h> keys_;       ///< Dropped ones too, since a put in flight may need its key.
    Target staging_;
    std::map<RegionId, Target> targets_;
    std::deque<Landing> landing_;
    std::deque<Leaving> leaving_;
    std::uint64_t puts_made_ = 0;
    std::uint64_t puts_landed_ = 0;
    std::size_t put_bytes_ = 0;  ///< Of each direct put that has not landed.
};

}  // namespace

Result<std::unique_ptr<staged::Endpoint>> open_endpoint(staged::Endpoint::Setup setup) {
    BATON_LET(shared, context(setup.loopback));
    auto endpoint = std::make_unique<UcxEndpoint>(shared, std::move(setup));
    BATON_TRY(endpoint->start());
    return endpoint;
}

}  // namespace baton::transfer::ucx

#endif
