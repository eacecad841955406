#include "transfer/link/link.hpp"

namespace baton::transfer {
namespace {

/// A step ends once it has handled this much each way, so that other links and callers soon get their turn.
constexpr std::size_t step_bytes = 256 << 10;

}  // namespace

void Link::attach(std::unique_ptr<Channel> channel) {
    channel_ = std::move(channel);
    watch_.emplace(driver_.loop(), channel_->socket(), *this);
}

void Link::detach() {
    watch_.reset();
    channel_.reset();
    reader_.clear();
    writer_.clear();
    shares_.clear();
}

bool Link::step() {
    if (!channel_) return false;
    // What is ready to go is not kept waiting for a look at the other direction.
    bool worked = send();
    const auto received = receive();
    if (!received) {
        detach();
        on_broken(received.error());
        return true;
    }
    if (*received) send();
    return worked || *received;
}

Result<bool> Link::receive() {
    bool worked = false;
    for (spent_ = 0; spent_ < step_bytes; worked = true) {
        const bool in_payload = reader_.in_payload();
        if (!in_payload) {
            if (!can_take_frames()) break;
            if (const auto frame = reader_.next()) {
                BATON_TRY(on_frame(*frame));
                continue;
            }
            // Whoever waits for what just came should have it before we look for more.
            if (worked && spent_ < 1024 && spent_ > 0) break;
        }
        BATON_LET(count, reader_.receive(*channel_));
        if (count == 0) break;
        spent_ += count;
        if (in_payload && !reader_.in_payload()) on_payload_end();
    }
    return worked;
}

bool Link::send() {
    bool worked = false;
    for (std::size_t spent = 0; spent < step_bytes; worked = true) {
        while (spent < step_bytes && writer_.has_room()) {
            const std::size_t cost = add_segment();
            if (cost == 0) break;
            spent += cost;
            worked = true;
        }
        if (!writer_.send(*channel_)) break;
    }
    return worked;
}

bool Link::prepare_to_sleep() {
    return !channel_ || channel_->prepare_to_sleep(reader_.in_payload() || can_take_frames(), !writer_.empty());
}

bool Link::share_outgoing() {
    return !outgoing_.regions.empty() && std::ranges::all_of(outgoing_.regions, [&](RegionId id) {
        const LocalRegion& region = **registry_.find(id, {});
        return peer_may_map(region) && shares_.offer(region, *channel_, writer_);
    });
}

Result<> Link::take_payload(std::uint32_t bytes, std::string_view shared_source, bool wanted) {
    if (!shared_source.empty()) {
        if (wire::parse_extents(shared_source, source_) != bytes) {
            return fail(Errc::protocol, "a payload's source does not match its size");
        }
        if (wanted) BATON_TRY(shares_.copy_out(source_, incoming_.memory));
        spent_ += bytes;
    } else if (wanted) {
        reader_.expect_payload(incoming_.memory);
    } else {
        reader_.skip_payload(bytes);
    }
    if (!wanted) incoming_.regions.clear();
    if (!reader_.in_payload()) on_payload_end();
    return {};
}

void Link::forget_region(RegionId region) {
    const auto error = [&] { return fail(Errc::not_found, "region {} was deregistered mid-transfer", region).error(); };
    if (reader_.in_payload() && incoming_.regions.contains(region)) {
        reader_.abandon_payload();
        on_incoming_lost(error());
    }
    if (writer_.holds_payload() && outgoing_.regions.contains(region)) {
        writer_.abandon_payload();
        on_outgoing_lost(error());
    }
    shares_.withdraw(region, writer_);
    if (!writer_.empty()) driver_.loop().activate(*this);
}

std::unexpected<Error> Link::malformed(wire::Kind kind) {
    return fail(Errc::protocol, "it sent a malformed or unexpected frame of kind {}", std::to_underlying(kind));
}

}  // namespace baton::transfer
