#include "transfer/nixl/endpoint.hpp"

#include <cstdlib>
#include <deque>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/nixl/api.hpp"

namespace baton::transfer::nixl {
namespace {

struct Card {
    std::string metadata;
    std::uint64_t staging = 0;
};

template <class T>
using Allocated = std::unique_ptr<T, decltype([](T* memory) { std::free(memory); })>;

Result<Owned<Ranges>> one_range(std::uintptr_t address, std::size_t length) {
    Owned<Ranges> ranges(nullptr, api().destroy_xfer_dlist);
    BATON_TRY(checked(api().create_xfer_dlist(Memory::host, std::out_ptr(ranges)), "make a list"));
    BATON_TRY(checked(api().xfer_dlist_add_desc(ranges.get(), address, length, 0), "make a list"));
    return ranges;
}

class NixlEndpoint final : public staged::Endpoint {
public:
    NixlEndpoint(Owned<Agent> agent, Setup setup) : setup_(std::move(setup)), agent_(std::move(agent)) {}

    ~NixlEndpoint() override {
        while (!writes_.empty()) release_oldest();
    }

    Result<> start(Params* params) {
        std::string settings;
        for (const auto& [name, value] : staged::ucx_settings(setup_.loopback)) {
            settings += std::format("{}={},", name, value);
        }
        BATON_TRY(checked(api().params_add(params, "engine_config", settings.c_str()), "take settings"));
        // The agent owns the back end itself; this is only a handle.
        Owned<Backend> backend(nullptr, api().destroy_backend);
        BATON_TRY(checked(api().create_backend(agent_.get(), plugin, params, std::out_ptr(backend)), "start UCX"));

        Owned<Registration> memory(nullptr, api().destroy_reg_dlist);
        BATON_TRY(checked(api().create_reg_dlist(Memory::host, std::out_ptr(memory)), "make a list"));
        BATON_TRY(
            checked(api().reg_dlist_add_desc(memory.get(), staging(), setup_.staging.size(), 0, "", 0), "make a list"));
        BATON_TRY(checked(api().register_mem(agent_.get(), memory.get(), nullptr), "register memory"));

        BATON_TRY(checked(api().create_opt_args(std::out_ptr(with_note_)), "make options"));
        BATON_TRY(checked(api().opt_args_set_has_notif(with_note_.get(), true), "make options"));
        return checked(api().create_notif_map(std::out_ptr(notes_)), "take notifications");
    }

    Result<std::string> card() override {
        Allocated<void> metadata;
        std::size_t size = 0;
        BATON_TRY(checked(api().get_local_md(agent_.get(), std::out_ptr(metadata), &size), "give its metadata"));
        return codec::encode(Card{{static_cast<const char*>(metadata.get()), size}, staging()});
    }

    Result<> connect(std::string_view bytes) override {
        const auto card = codec::decode<Card>(bytes);
        if (!card) return fail(Errc::protocol, "its card is malformed");
        their_staging_ = card->staging;
        return checked(
            api().load_remote_md(agent_.get(), card->metadata.data(), card->metadata.size(), std::out_ptr(peer_)),
            "reach it");
    }

    Result<> put(std::size_t from, std::size_t to, std::size_t length, std::string_view note) override {
        BATON_LET(source, one_range(staging() + from, length));
        BATON_LET(target, one_range(their_staging_ + to, length));
        BATON_TRY(checked(api().opt_args_set_notif_msg(with_note_.get(), note.data(), note.size()), "make options"));
        Request* write = nullptr;
        BATON_TRY(checked(api().create_xfer_req(agent_.get(), Direction::write, source.get(), target.get(), peer_.get(),
                                                &write, with_note_.get()),
                          "prepare a write"));
        writes_.push_back(write);
        return checked(api().post_xfer_req(agent_.get(), write, with_note_.get()), "write");
    }

    Result<> tell(std::string_view note) override {
        return checked(api().gen_notif(agent_.get(), peer_.get(), note.data(), note.size(), nullptr), "notify");
    }

    Result<bool> progress() override {
        BATON_TRY(checked(api().get_notifs(agent_.get(), notes_.get(), nullptr), "take notifications"));
        std::size_t count = 0;
        const void* note = nullptr;
        std::size_t size = 0;
        for (; api().notif_map_get_notif(notes_.get(), peer_.get(), count, &note, &size) == Status::done; ++count) {
            setup_.hear({static_cast<const char*>(note), size});
        }
        api().notif_map_clear(notes_.get());

        // NIXL sends a write's notification only when it is asked about the write.
        for (; !writes_.empty(); ++count) {
            const Status status = api().get_xfer_status(agent_.get(), writes_.front());
            BATON_TRY(checked(status, "reach it any more"));
            if (status == Status::in_progress) break;
            release_oldest();
        }
        return count > 0;
    }

private:
    [[nodiscard]] std::uintptr_t staging() const { return reinterpret_cast<std::uintptr_t>(setup_.staging.data()); }

    void release_oldest() {
        api().release_xfer_req(agent_.get(), writes_.front());
        api().destroy_xfer_req(writes_.front());
        writes_.pop_front();
    }

    Setup setup_;
    Owned<Agent> agent_;
    Owned<Options> with_note_{nullptr, api().destroy_opt_args};
    Owned<Notifications> notes_{nullptr, api().destroy_notif_map};
    Allocated<char> peer_;
    std::uint64_t their_staging_ = 0;
    std::deque<Request*> writes_;
};

}  // namespace

Result<std::unique_ptr<staged::Endpoint>> open_endpoint(staged::Endpoint::Setup setup) {
    BATON_LET(bare, create_agent());
    auto endpoint = std::make_unique<NixlEndpoint>(std::move(bare.agent), std::move(setup));
    BATON_TRY(endpoint->start(bare.params.get()));
    return endpoint;
}

}  // namespace baton::transfer::nixl
