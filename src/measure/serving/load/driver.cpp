#include "measure/serving/load/driver.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdio>
#include <format>
#include <list>

#include "base/clock.hpp"
#include "http/client.hpp"

namespace baton::measure {
namespace {

class Driver {
public:
    Driver(const Target& target, std::span<const Session> sessions, const Pacing& pacing)
        : target_(target), pacing_(pacing), waiting_(sessions) {
        for (const Session& session : sessions) {
            samples_.insert(samples_.end(), session.turns.size(), {.kind = session.kind});
        }
        unclaimed_ = samples_;
    }

    Run run() {
        began_ = Clock::now();
        admit_next(began_);
        io_.run();
        const double duration_s = seconds(Clock::now() - began_);
        if (pacing_.show_progress) std::fprintf(stderr, "\r\x1b[K");
        return {.duration_s = duration_s, .samples = std::move(samples_)};
    }

private:
    struct User {
        std::span<const Turn> turns;
        std::span<Sample> samples;
        boost::asio::steady_timer thinking;
        std::vector<std::string> answers;
        std::optional<ReplyReader> reader;
        http::Call call;
    };
    using UserRef = std::list<User>::iterator;

    /// One at a time even when many are due, so that those already timed connect while the others' bodies are made.
    void admit_next(Time room_since) {
        admitting_ = !waiting_.empty() && (pacing_.max_concurrency == 0 || users_.size() < pacing_.max_concurrency);
        if (!admitting_) return;
        arrival_.expires_at(std::max(room_since, began_ + from_seconds(waiting_.front().arrival_s)));
        arrival_.async_wait([this, room_since](boost::system::error_code /*never cancelled*/) {
            const std::span<const Turn> turns = waiting_.front().turns;
            users_.emplace_front(turns, unclaimed_.first(turns.size()), boost::asio::steady_timer(io_));
            waiting_ = waiting_.subspan(1);
            unclaimed_ = unclaimed_.subspan(turns.size());
            send(users_.begin(), arrival_.expiry());
            admit_next(room_since);
        });
    }

    void send(UserRef user, Time due) {
        const std::size_t turn = user->answers.size();
        const http::Request request = turn_request(target_, user->turns.first(turn + 1), user->answers);
        Sample& sample = user->samples[turn];
        if (turn > 0)
            sample.earlier_tokens = user->samples[turn - 1].input_tokens + user->samples[turn - 1].output_tokens;
        sample.input_tokens = sample.earlier_tokens + user->turns[turn].input_tokens();
        user->reader.emplace(sample);

        const Time sent = Clock::now();
        sample.start_s = seconds(sent - began_);
        sample.send_delay_s = seconds(sent - due);
        http::Receiver receiver{
            .on_head = [user](const http::Response& head) { user->reader->take_status(head.status); },
            .on_body =
                [this, user, sent](std::string_view piece) {
                    if (!user->reader->take_body(piece, seconds(Clock::now() - sent))) end_turn(user, {});
                },
            .on_end = [this, user](const Result<>& outcome) { end_turn(user, outcome); }};
        user->call = http::stream(io_, target_.url, request, from_seconds(target_.timeout_s), std::move(receiver));
    }

    void end_turn(UserRef user, const Result<>& outcome) {
        user->reader->finish(outcome);
        user->call = {};
        const Sample& sample = user->samples[user->answers.size()];
        user->answers.push_back(sample.text);
        const std::span<Sample> rest = user->samples.subspan(user->answers.size());
        count_ended(sample.ok() ? 1 : 1 + rest.size(), sample.ok());
        if (sample.ok() && !rest.empty()) {
            user->thinking.expires_after(from_seconds(pacing_.think_time_s));
            user->thinking.async_wait([this, user](boost::system::error_code) { send(user, user->thinking.expiry()); });
            return;
        }
        for (Sample& unsent : rest) {
            unsent.start_s = sample.start_s;
            unsent.error = "not sent, because an earlier turn failed";
        }
        users_.erase(user);
        if (!admitting_) admit_next(Clock::now());
    }

    void count_ended(std::size_t requests, bool ok) {
        constexpr std::size_t bar_width = 30;
        ended_ += requests;
        failed_ += ok ? 0 : requests;
        const Time now = Clock::now();
        if (!pacing_.show_progress || now - drawn_ < std::chrono::milliseconds(100)) return;
        drawn_ = now;
        const std::string bar(bar_width * ended_ / samples_.size(), '#');
        std::fputs(std::format("\r[{:<{}}] {}/{}, {} failed, {:.0f} s\x1b[K", bar, bar_width, ended_, samples_.size(),
                               failed_, seconds(now - began_))
                       .c_str(),
                   stderr);
    }

    const Target& target_;
    const Pacing& pacing_;
    std::span<const Session> waiting_;
    std::vector<Sample> samples_;
    std::span<Sample> unclaimed_;  ///< The samples of the waiting sessions.

    boost::asio::io_context io_{1};
    boost::asio::steady_timer arrival_{io_};
    std::list<User> users_;
    bool admitting_ = false;
    Time began_;
    Time drawn_;
    std::size_t ended_ = 0;
    std::size_t failed_ = 0;
};

}  // namespace

Run drive(const Target& target, std::span<const Session> sessions, const Pacing& pacing) {
    return Driver(target, sessions, pacing).run();
}

Result<std::string> ask_model(const Target& target) {
    boost::asio::io_context io;
    Result<std::string> name;
    const http::Call call =
        http::fetch(io, target.url, models_request(target), from_seconds(std::min(target.timeout_s, 30.0)),
                    [&](const Result<http::Response>& got) { name = got.and_then(first_model); });
    io.run();
    return name;
}

}  // namespace baton::measure
