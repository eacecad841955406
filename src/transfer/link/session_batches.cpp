// A Session's part in transfers from device to device.

#include "base/codec.hpp"
#include "transfer/link/session.hpp"

namespace baton::transfer {
namespace {

std::optional<Selection> take_selection(std::string_view& bytes) {
    auto selection = codec::take<Selection>(bytes);
    return selection && size_of(*selection) ? std::move(selection) : std::nullopt;
}

}  // namespace

Result<> Session::on_device_read(const wire::DeviceRead& read, std::string_view tail) {
    const auto source = take_selection(tail);
    if (!source || !tail.empty() || read.slot >= wire::max_batches_in_flight) return malformed(wire::Kind::device_read);
    return queue_answer(
        place_ours(*source, Claim::Use::read).and_then([&](const Placed& placed) -> Result<BatchAnswer> {
            const Result<> offered = device_shares_.offer(*source, true);
            if (offered) return {};
            BATON_LET(packing, device_shares_.pack(*source, placed, read.slot));
            return BatchAnswer{packing, offered.error().message};
        }));
}

Result<> Session::on_device_write(const wire::DeviceWrite& write, std::string_view tail) {
    const auto target = take_selection(tail);
    const auto source = take_selection(tail);
    if (!target || !source || !tail.empty() || !are_alike(*target, *source)) return malformed(wire::Kind::device_write);
    return queue_answer(
        check_fence(write.epoch)
            .and_then([&] { return place_ours(*target, Claim::Use::write); })
            .and_then([&](const Placed& to) { return device_shares_.pull(to, *source, write.first != 0); })
            .transform([](Ticket landing) { return BatchAnswer{landing}; }));
}

Result<Placed> Session::place_ours(const Selection& selection, Claim::Use use) const {
    if (!uses_cuda_) return fail(declined, "its transports leave cuda out");
    return device_shares_.place_ours(selection, {use, visitor_.grant});
}

Result<> Session::queue_answer(Result<BatchAnswer> answer) {
    if (batches_.size() == wire::max_batches_in_flight)
        return fail(Errc::protocol, "it has too many batches in flight");
    batches_.push_back(std::move(answer));
    device_.stay_awake();
    advance_batches();
    return {};
}

void Session::advance_batches() {
    for (; !batches_.empty(); batches_.pop_front()) {
        const Result<BatchAnswer>& answer = batches_.front();
        if (!answer) {
            writer_.add(wire::DeviceDone{wire::status_of(std::unexpected(answer.error())), 0}, answer.error().message);
        } else if (device_.done(answer->work)) {
            writer_.add(wire::DeviceDone{0, !answer->why_bounced.empty()}, answer->why_bounced);
        } else {
            return;
        }
    }
}

}  // namespace baton::transfer
