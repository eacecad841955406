#include "transfer/shm/ring_channel.hpp"

#include <optional>

#include "base/error.hpp"
#include "transfer/memory/mapping.hpp"
#include "transfer/shm/bell.hpp"
#include "transfer/shm/ring.hpp"

namespace baton::transfer::shm {
namespace {

constexpr std::size_t rings_bytes = 2 * sizeof(Ring);

struct Rings {
    Rings(Mapping memory, Side side)
        : mapping(std::move(memory)),
          out(ring(side == Side::dialer ? 0 : 1), RingEnd::Role::writer),
          in(ring(side == Side::dialer ? 1 : 0), RingEnd::Role::reader) {}

    [[nodiscard]] Ring& ring(int index) const { return reinterpret_cast<Ring*>(mapping.bytes().data())[index]; }

    Mapping mapping;
    RingEnd out;
    RingEnd in;
};

class RingChannel final : public Channel {
public:
    explicit RingChannel(Fd socket) : bell_(std::move(socket)) {}

    Result<> make_rings() {
        BATON_LET(memory, Mapping::create(rings_bytes, Sharing::writable));
        if (!bell_.send_descriptor(memory.descriptor())) return fail_errno("cannot pass shared memory to the peer");
        memory.close_descriptor();
        rings_.emplace(std::move(memory), Side::listener);
        return {};
    }

    [[nodiscard]] std::string_view path() const override { return "shm-ring"; }
    [[nodiscard]] int socket() const override { return bell_.socket(); }
    void on_signal() override { bell_.drain(); }

    bool send(IoList& from) override { return rings_ && move(rings_->out, from, Stores::cached) > 0; }

    Result<std::size_t> receive(IoList& to, Stores stores) override {
        if (!rings_) BATON_TRY(take_rings());
        const std::size_t count = rings_ ? move(rings_->in, to, stores) : 0;
        if (count == 0 && bell_.closed()) return fail(Errc::unavailable, "it closed the connection");
        return count;
    }

    bool prepare_to_sleep(bool to_read, bool to_write) override {
        if (!rings_) return true;
        return (!to_read || rings_->in.prepare_to_sleep()) && (!to_write || rings_->out.prepare_to_sleep());
    }

    bool send_descriptor(int descriptor) override {
        const std::uint32_t waiting = descriptors_sent_ - (rings_ ? rings_->out.descriptors_taken() : 0);
        if (waiting >= Bell::max_waiting_descriptors || !bell_.send_descriptor(descriptor)) return false;
        ++descriptors_sent_;
        return true;
    }

    Fd take_descriptor() override {
        Fd taken = bell_.take_descriptor();
        if (taken) rings_->in.count_descriptor();
        return taken;
    }

private:
    Result<> take_rings() {
        const Fd file = bell_.take_descriptor();
        if (!file) return {};
        BATON_LET(memory, Mapping::open(file, Sharing::writable));
        if (memory.bytes().size() != rings_bytes) return fail(Errc::protocol, "its rings have the wrong size");
        rings_.emplace(std::move(memory), Side::dialer);
        return {};
    }

    std::size_t move(RingEnd& end, IoList& list, Stores stores) const {
        std::size_t total = 0;
        while (!list.empty()) {
            const std::size_t count = end.move_slice(list, stores);
            if (count == 0) break;
            total += count;
            if (end.take_bell_request()) bell_.ring();
        }
        return total;
    }

    Bell bell_;
    std::optional<Rings> rings_;
    std::uint32_t descriptors_sent_ = 0;
};

}  // namespace

Result<std::unique_ptr<Channel>> open_ring_channel(Fd socket, Side side) {
    auto channel = std::make_unique<RingChannel>(std::move(socket));
    if (side == Side::listener) BATON_TRY(channel->make_rings());
    return channel;
}

}  // namespace baton::transfer::shm
