#include "transfer/support/rig.hpp"

#include <sys/eventfd.h>

#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

using namespace transfer;

constexpr std::size_t guard_bytes = 256;

class PipeChannel final : public Channel {
public:
    PipeChannel(Pipe& in, Pipe& out) : in_(in), out_(out) {}

    [[nodiscard]] std::string_view path() const override { return "pipe"; }
    [[nodiscard]] int socket() const override { return unused_.get(); }

    bool send(IoList& from) override {
        const std::size_t held = out_.bytes.size();
        out_.bytes.resize(std::max(held, std::min(held + from.bytes(), out_.capacity)));
        return gather(std::span(out_.bytes).subspan(held), from) > 0;
    }

    Result<std::size_t> receive(IoList& to, Stores stores) override {
        const std::size_t count = scatter(to, in_.bytes, stores);
        in_.bytes.erase(0, count);
        return count;
    }

    Fd take_descriptor() override {
        if (in_.descriptors.empty()) return {};
        Fd oldest = std::move(in_.descriptors.front());
        in_.descriptors.pop_front();
        return oldest;
    }

private:
    Pipe& in_;
    Pipe& out_;
    Fd unused_{eventfd(0, EFD_CLOEXEC)};
};

}  // namespace

Guarded::Guarded(Registry& registry, std::size_t size, Access access, std::string audience)
    : memory_(size + 2 * guard_bytes),
      region_(must(registry.add({0, std::span(memory_).subspan(guard_bytes, size), access, std::move(audience)}))) {
    mark(memory_);
    fill_pattern(bytes(), size + region_->id);
}

bool Guarded::guards_are_intact() const {
    return is_marked(std::span(memory_).first(guard_bytes)) && is_marked(std::span(memory_).last(guard_bytes));
}

Rig::Rig(std::size_t capacity)
    : to_session{capacity},
      to_remote{capacity},
      driver(must(Driver::open_descriptors())),
      remote(driver, near, settings, {.name = "far"}),
      session(driver, far, true, inbox, 1, {.name = "near"}, std::make_unique<PipeChannel>(to_session, to_remote),
              [] {}) {
    remote.use({all_transports().front(), std::make_unique<PipeChannel>(to_remote, to_session)});
}

Rig::~Rig() { remote.close({}); }

std::shared_ptr<Operation> Rig::post(Operation::Kind kind, SpanList local, SpanList remote_spans,
                                     TransferOptions options) {
    auto operation = std::make_shared<Operation>(kind, std::move(local), std::move(remote_spans), std::move(options));
    remote.post(operation);
    return operation;
}

bool Rig::step() {
    const bool answered = session.step();
    return remote.step() || answered;
}

void Rig::settle() {
    while (step()) {
    }
}

}  // namespace baton::test
