#include "transfer/link/link.hpp"

namespace baton::transfer {
namespace {

/// A step ends once it has handled this much each way, so that other links and callers soon get their turn.
constexpr std::size_t step_bytes = 256 << 10;

/// Bytes out of shared memory count for less. They move sooner, and the two threads that copy them meet at each step's
/// end.
constexpr std::size_t shared_discount = 16;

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
    let_go_of_devices();
}

void Link::let_go_of_devices() {
    device_.clear();
    device_shares_.clear();
    sending_.reset();
    arriving_.reset();
    scatters_.clear();
    awaited_ = 0;
}

bool Link::step() {
    if (!channel_) return false;
    const Result<bool> worked = work();
    if (worked) return *worked;
    detach();
    on_broken(worked.error());
    return true;
}

Result<bool> Link::work() {
    bool worked = false;
    if (device_.active()) [[unlikely]] {
        BATON_LET(eager, device_.poll());
        advance_batches();
        worked = eager;
    }
    // What is ready to go is not kept waiting for a look at the other direction.
    worked |= send();
    if (!expects_frames() && channel_->seems_empty()) return worked;
    const Result<bool> received = receive();
    shares_.finish_copies();
    if (!received || !*received) return received.transform([&](bool) { return worked; });
    send();
    return true;
}

Result<bool> Link::receive() {
    bool worked = false;
    for (spent_ = 0; spent_ < step_bytes; worked = true) {
        if (awaited_ != 0) [[unlikely]] {
            if (!device_.done(awaited_)) break;
            awaited_ = 0;
            on_payload_end();
            worked = true;
        }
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
        if (in_payload && !reader_.in_payload()) BATON_TRY(end_payload());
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
    if (sending_ && !writer_.holds_payload()) sending_.reset();
    return worked;
}

bool Link::prepare_to_sleep() {
    if (!channel_) return true;
    device_.prepare_to_sleep();
    return channel_->prepare_to_sleep(awaited_ == 0 && (reader_.in_payload() || can_take_frames()), !writer_.empty());
}

Result<> Link::on_sharing(const wire::Frame& frame) {
    if (frame.kind == wire::Kind::device_share) {
        return open<wire::DeviceShare>(frame, [&](const auto& share, auto) { return device_shares_.accept(share); });
    }
    if (frame.kind != wire::Kind::unshare) return malformed(frame.kind);
    return open<wire::Unshare>(frame, [&](const auto& unshare, std::string_view) {
        shares_.drop(unshare.region);
        device_shares_.drop(unshare.region);
        return Result<>();
    });
}

Result<> Link::resolve_incoming(const Extents& extents, const Claim& claim) {
    if (!Stage::is_needed(extents, registry_)) return registry_.resolve(extents, claim, incoming_);
    BATON_LET(stage, Stage::create(extents, claim, registry_));
    std::swap(incoming_, arriving_.emplace(std::move(stage)).resolved());
    return {};
}

Result<> Link::resolve_outgoing(const Extents& extents, const Claim& claim, Staged stage) {
    if (!stage) return registry_.resolve(extents, claim, outgoing_);
    BATON_LET(gathered, std::move(*stage));
    for (const RegionId region : gathered.resolved().regions) BATON_TRY(registry_.find(region, claim));
    std::swap(outgoing_, sending_.emplace(std::move(gathered)).resolved());
    return {};
}

void Link::abandon_incoming() {
    reader_.abandon_payload();
    arriving_.reset();
}

Result<> Link::end_payload() {
    if (arriving_) {
        shares_.finish_copies();
        BATON_LET(scatter, arriving_->scatter(device_));
        arriving_.reset();
        scatters_.push_back(scatter);
    }
    if (!scatters_.empty() && payload_is_last()) {
        awaited_ = scatters_.back();
        scatters_.clear();
    } else if (scatters_.size() == staging_depth) {
        awaited_ = scatters_.front();
        scatters_.pop_front();
    } else {
        on_payload_end();
    }
    return {};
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
        spent_ += bytes / shared_discount;
    } else if (wanted) {
        reader_.expect_payload(incoming_.memory);
    } else {
        reader_.skip_payload(bytes);
    }
    if (!wanted) incoming_.regions.clear();
    return reader_.in_payload() ? Result<>() : end_payload();
}

void Link::forget_region(RegionId region) {
    const auto error = [&] { return fail(Errc::not_found, "region {} was deregistered mid-transfer", region).error(); };
    if (reader_.in_payload() && incoming_.regions.contains(region)) {
        abandon_incoming();
        on_incoming_lost(error());
    }
    if (writer_.holds_payload() && outgoing_.regions.contains(region)) {
        writer_.abandon_payload();
        on_outgoing_lost(error());
    }
    if (is_device_region(region)) device_.settle();
    shares_.withdraw(region, writer_);
    device_shares_.withdraw(region);
    if (!writer_.empty()) driver_.loop().activate(*this);
}

std::unexpected<Error> Link::malformed(wire::Kind kind) {
    return fail(Errc::protocol, "it sent a malformed or unexpected frame of kind {}", std::to_underlying(kind));
}

}  // namespace baton::transfer
