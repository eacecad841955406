#include "transfer/staged/staged_channel.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/loop/loop.hpp"
#include "transfer/memory/mapping.hpp"
#include "transfer/staged/control.hpp"
#include "transfer/staged/quarantine.hpp"
#include "transfer/staged/stream.hpp"

namespace baton::transfer::staged {
namespace {

using namespace std::chrono_literals;

/// When there is work in flight and nothing to sleep on, the naps between polls grow from the one to the other.
constexpr Duration shortest_nap = 50us;
constexpr Duration longest_nap = 20ms;

/// Where the library has no descriptor, the ends tell each other this as they fall asleep, and to wake a sleeper.
/// An end polls until both have heard all that the other has sent.
struct Status {
    Stream::Counts notes;
    bool asleep = false;
};

class StagedChannel final : public Channel {
public:
    StagedChannel(std::string_view path, std::unique_ptr<TlsChannel> session, Mapping staging)
        : path_(path), control_(std::move(session)), staging_(std::make_shared<Mapping>(std::move(staging))) {}

    ~StagedChannel() override {
        endpoint_.reset();
        staging_->blank();
        quarantine(control_.release(), std::move(exposed_));
    }

    Result<> start(Opener open) {
        BATON_LET(epoll, Loop::open_epoll());
        signals_ = std::move(epoll);
        alarm_ = Fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
        if (!alarm_) return fail_errno("cannot create a timer");
        const auto hear = [this](std::string_view note) { keep(stream_.hear(note)); };
        BATON_LET(endpoint, open({staging(), Address::of_peer(control_.socket()).is_loopback(), hear, exposed_}));
        endpoint_ = std::move(endpoint);
        for (const int descriptor : {control_.socket(), alarm_.get(), endpoint_->descriptor()}) {
            epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET};
            if (descriptor >= 0 && epoll_ctl(signals_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
                return fail_errno("cannot watch a descriptor");
            }
        }
        return endpoint_->card().transform([&](const std::string& card) { control_.say(card); });
    }

    [[nodiscard]] std::string_view path() const override { return path_; }
    [[nodiscard]] int socket() const override { return signals_.get(); }
    KeyedPuts* keyed_puts() override { return usable() ? endpoint_->keyed_puts() : nullptr; }

    void on_signal() override {
        control_.flush();
        if (const Result<> heard = hear_control(); !heard) {
            // Its last notes may be waiting in the library.
            progress();
            keep(heard);
        }
    }

    bool send(IoList& from) override {
        if (!std::exchange(polled_, false)) progress();
        const std::size_t before = from.bytes();
        if (usable()) keep(stream_.send(*endpoint_, from));
        wake_peer();
        return from.bytes() != before;
    }

    Result<std::size_t> receive(IoList& to, Stores stores) override {
        if (!stream_.can_receive()) {
            progress();
            polled_ = true;
        }
        const std::size_t count = stream_.receive(to, stores);
        if (count == 0 && error_) return std::unexpected(*error_);
        report();
        return count;
    }

    bool prepare_to_sleep(bool to_read, bool to_write) override {
        // Verbs signal only what completes after they are armed, so the last look comes after that.
        const bool armed = usable() && endpoint_->arm();
        if (progress()) return false;
        if (to_read && (error_ || stream_.can_receive())) return false;
        if (!usable()) return true;
        if (to_write && stream_.can_send()) return false;
        if (is_polled() && told_ != stream_.counts()) tell_status(true);
        if (is_polled() ? !is_settled() : !armed) nap();
        return true;
    }

private:
    [[nodiscard]] std::span<char> staging() const {
        return {reinterpret_cast<char*>(staging_->bytes().data()), staging_->bytes().size()};
    }
    [[nodiscard]] bool usable() const { return connected_ && !error_; }
    [[nodiscard]] bool is_polled() const { return endpoint_->descriptor() < 0; }
    [[nodiscard]] bool is_settled() const {
        return theirs_.notes.heard == stream_.counts().sent && theirs_.notes.sent <= stream_.counts().heard;
    }

    /// The first error sticks.
    void keep(const Result<>& result) {
        if (!result && !error_) error_ = result.error();
    }

    Result<> hear_control() {
        while (!error_) {
            BATON_LET(message, control_.hear());
            if (!message) break;
            nap_ = shortest_nap;
            if (!connected_) {
                BATON_TRY(endpoint_->connect(*message));
                connected_ = true;
            } else if (const auto status = codec::decode<Status>(*message)) {
                theirs_ = *status;
            } else {
                return fail(Errc::protocol, "it sent a malformed status");
            }
        }
        return {};
    }

    bool progress() {
        if (!usable()) return false;
        const Result<bool> worked = endpoint_->progress();
        if (!worked) keep(std::unexpected(worked.error()));
        report();
        if (worked.value_or(true)) nap_ = shortest_nap;
        return worked.value_or(true);
    }

    void report() {
        if (usable()) keep(stream_.report(*endpoint_));
        wake_peer();
    }

    void wake_peer() {
        if (theirs_.asleep && stream_.counts().sent > theirs_.notes.heard) {
            theirs_.asleep = false;
            tell_status(false);
        }
    }

    void tell_status(bool asleep) {
        control_.say(codec::encode(Status{stream_.counts(), asleep}));
        if (asleep) told_ = stream_.counts();
    }

    void nap() {
        const itimerspec once{.it_value = {.tv_nsec = std::chrono::nanoseconds(nap_).count()}};
        timerfd_settime(alarm_.get(), 0, &once, nullptr);
        // Slowly, since the last nap outlasts what it waits for, and a read waits several times.
        nap_ = std::min(nap_ + nap_ / 4, longest_nap);
    }

    std::string_view path_;
    Control control_;
    std::shared_ptr<Mapping> staging_;
    Exposed exposed_{staging_};
    Stream stream_{staging()};
    std::unique_ptr<Endpoint> endpoint_;
    Fd alarm_;
    Fd signals_;  ///< An epoll descriptor for the socket, the alarm and the library's own.
    std::optional<Error> error_;
    bool connected_ = false;
    bool polled_ = false;  ///< By receive(), since the last send().
    Duration nap_ = shortest_nap;
    Status theirs_{.asleep = true};
    Stream::Counts told_;  ///< When we last fell asleep.
};

}  // namespace

Result<std::unique_ptr<Channel>> open_channel(std::string_view path, Opener open, std::unique_ptr<TlsChannel> session) {
    BATON_LET(staging, Mapping::create(Stream::staging_bytes, Sharing::writable));
    staging.close_descriptor();
    auto channel = std::make_unique<StagedChannel>(path, std::move(session), std::move(staging));
    BATON_TRY(channel->start(open));
    return channel;
}

}  // namespace baton::transfer::staged
