#include "transfer/link/session.hpp"

#include <ranges>

#include "baton/window.hpp"

namespace baton::transfer {
namespace {

/// A peer that leaves this much of our answers unread is not listened to until it catches up.
constexpr std::size_t max_unsent_bytes = 1 << 20;

}  // namespace

Session::Session(Driver& driver, const Registry& registry, bool uses_cuda, Inbox& inbox, std::uint64_t number,
                 Visitor visitor, std::unique_ptr<Channel> channel, std::function<void()> ended)
    : Link(driver, registry, uses_cuda),
      inbox_(inbox),
      number_(number),
      visitor_(std::move(visitor)),
      ended_(std::move(ended)) {
    attach(std::move(channel));
}

void Session::fence(wire::Epoch epoch) {
    visitor_.fenced_at = epoch;
    writer_.add(wire::Fenced{epoch});
    if (reader_.in_payload()) {
        abandon_incoming();
        write_result_ = check_fence(0);
    }
    device_.settle();
    // The peer is told at once, since its next writes are refused until it knows.
    driver_.loop().activate(*this);
    step();
}

Result<> Session::check_fence(wire::Epoch epoch) const {
    if (epoch >= visitor_.fenced_at) return {};
    return fail(Errc::fenced, "it fenced this agent's writes in flight");
}

bool Session::can_take_frames() const { return !inbox_.full() && writer_.queued_bytes() < max_unsent_bytes; }

Result<> Session::on_frame(const wire::Frame& frame) {
    using wire::Kind;
    if (frame.kind != Kind::write) shares_.finish_copies();
    switch (frame.kind) {
        case Kind::notify:
            return open<wire::Notify>(frame, [&](const auto& notify, std::string_view messages) -> Result<> {
                if (notify.epoch < visitor_.fenced_at) return {};
                if (!inbox_.add(number_, visitor_.name, messages)) return malformed(frame.kind);
                driver_.announce();
                return {};
            });
        case Kind::put:
            return open<wire::Put>(frame, [&](const auto& put, std::string_view bytes) {
                if (auto applied = apply_put(put, bytes); !applied && puts_result_) puts_result_ = std::move(applied);
                return Result<>();
            });
        case Kind::flush:
            return open<wire::Flush>(frame, [&](const auto& flush, std::string_view) {
                answer(flush.operation, std::exchange(puts_result_, {}));
                return Result<>();
            });
        case Kind::write: return open<wire::Write>(frame, std::bind_front(&Session::on_write, this));
        case Kind::read: return open<wire::Read>(frame, std::bind_front(&Session::on_read, this));
        case Kind::share:
            return open<wire::Share>(frame, [&](const auto& share, std::string_view) {
                return shares_.accept({share.region, 0}, *channel_).transform([](const auto&) {});
            });
        case Kind::device_read: return open<wire::DeviceRead>(frame, std::bind_front(&Session::on_device_read, this));
        case Kind::device_write:
            return open<wire::DeviceWrite>(frame, std::bind_front(&Session::on_device_write, this));
        default: return on_sharing(frame);
    }
}

Result<> Session::on_write(const wire::Write& write, std::string_view tail) {
    const std::size_t split = write.targets * sizeof(Extent);
    const auto bytes = wire::parse_extents(tail.substr(0, split), targets_);
    if (!bytes || split > tail.size()) return malformed(wire::Kind::write);
    if (write.operation != write_.operation) shares_.finish_copies();
    write_ = write;
    write_result_ = check_fence(write.epoch).and_then([&] {
        return resolve_incoming(targets_, {Claim::Use::write, visitor_.grant});
    });
    return take_payload(*bytes, tail.substr(split), write_result_.has_value());
}

void Session::on_payload_end() {
    if (write_.last != 0 || !write_result_) answer(write_.operation, write_result_);
}

void Session::answer(std::uint64_t operation, const Result<>& result) {
    shares_.finish_copies();
    writer_.add(wire::Outcome{operation, wire::status_of(result)}, wire::message_of(result));
}

Result<> Session::on_read(const wire::Read& read, std::string_view tail) {
    if (reads_.size() == wire::max_reads_in_flight) return fail(Errc::protocol, "it has too many reads in flight");
    Extents& source = reads_.emplace_back().source;
    if (!wire::parse_extents(tail, source) || source.size() != read.extents) return malformed(wire::Kind::read);
    return {};
}

/// The device gathers some segments while another is being sent.
void Session::gather_ahead() {
    for (auto& [source, stage] : reads_ | std::views::take(staging_depth)) {
        if (stage || !Stage::is_needed(source, registry_)) continue;
        stage = Stage::gather(source, {Claim::Use::read, visitor_.grant}, registry_, device_);
    }
}

std::size_t Session::add_segment() {
    if (read_result_) {
        writer_.add(wire::ReadEnd{wire::status_of(*read_result_)}, wire::message_of(*read_result_));
        read_result_.reset();
    }
    if (reads_.empty()) return 0;
    gather_ahead();
    if (!is_gathered(reads_.front().stage)) return 0;
    auto [source, stage] = std::move(reads_.front());
    reads_.pop_front();
    read_result_ = resolve_outgoing(source, {Claim::Use::read, visitor_.grant}, std::move(stage));
    if (!*read_result_) return 1;
    const auto bytes = static_cast<std::uint32_t>(outgoing_.memory.bytes());
    return 1 + (add_with_payload(wire::Data{bytes}, {}, source) ? wire::bytes_of(source).size() : bytes);
}

Result<> Session::apply_put(const wire::Put& put, std::string_view bytes) {
    BATON_TRY(check_fence(put.epoch));
    BATON_LET(region, registry_.find(put.region, {Claim::Use::write, visitor_.grant}));
    if (region->on_device) return fail(Errc::invalid_argument, "put_short cannot reach device memory; use write");
    const Extent extent{put.region, static_cast<std::uint32_t>(bytes.size()), put.offset};
    if (!extent.fits_in(region->bytes.size())) return outside_region(extent, region->bytes.size());
    store_small(region->bytes.data() + put.offset, std::as_bytes(std::span(bytes)));
    if (region->access == Access::put_short) shares_.offer_for_puts(registry_.share(put.region), *channel_, writer_);
    return {};
}

}  // namespace baton::transfer
