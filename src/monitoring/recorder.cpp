#include "monitoring/recorder.hpp"

#include <spdlog/spdlog.h>

#include <boost/container/small_vector.hpp>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace baton::monitoring {
namespace {

constexpr std::size_t max_moves = 16;

Outcome outcome_of(Errc code) {
    if (code == Errc::invalid_argument || code == Errc::out_of_range) return Outcome::invalid;
    return code == Errc::would_block ? Outcome::overloaded : Outcome::failed;
}

double unix_time(Time time) {
    return seconds(std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - time));
}

/// Leaves out the scores, which give the prompt away.
generation::Started fit_to_keep(generation::Started& started) {
    auto scores = std::exchange(started.prompt_scores, {});
    generation::Started kept = started;
    started.prompt_scores = std::move(scores);
    for (std::string* text :
         {&kept.backend, &kept.transport, &kept.decode_worker, &kept.fallback, &kept.phases.prefill_worker}) {
        *text = printable(*text);
    }
    return kept;
}

}  // namespace

/// Fills in one record. If nothing else ends it, its destruction does.
class Recorder::Trace {
public:
    Trace(Recorder& recorder, std::string_view id, Time arrived)
        : recorder_(recorder), record_{++recorder.last_serial_, printable(id), arrived, unix_time(arrived)} {
        recorder_.open_[record_.serial] = &record_;
    }
    Trace(const Trace&) = delete;
    Trace& operator=(const Trace&) = delete;
    ~Trace() { end(record_.offers && record_.offers->last ? Outcome::completed : Outcome::cancelled); }

    void begin_answer(const generation::Request& request) {
        begin(request.prompt.size());
        open_choices_ = request.choices;
    }

    void begin_prefill(const scheduling::Fetch& wanted) {
        begin(wanted.tokens.size());
        record_.offers.emplace(Record::Offers{});
    }

    void take(generation::Event& event) {
        if (record_.outcome) return;
        std::visit(Overloaded{[this](const generation::Generated& token) { take_token(token); },
                              [this](generation::Started& started) { take_start(started); },
                              [this](const generation::Resumed& resumed) { take_move(resumed); },
                              [this](const Error& error) { take_error(error); }},
                   event);
    }

    void take_offer(const cluster::Offer& offer) {
        if (record_.outcome) return;
        Record::Offers& offers = *record_.offers;
        offers.tokens += offer.range.size();
        offers.bytes += offer.bytes;
        if (!offers.first) offers.first = elapsed();
        if (offer.range.end == record_.prompt_tokens) offers.last = elapsed();
        recorder_.metrics_.count_offer(offer.range.size(), offer.bytes);
    }

    void end_choice(std::uint32_t index) {
        Choice* choice = open_choice(index);
        if (choice == nullptr) return;
        choice->is_over = true;
        if (--open_choices_ == 0) end(Outcome::completed);
    }

    void end(Outcome outcome) {
        if (record_.outcome) return;
        record_.outcome = outcome;
        record_.ended = elapsed();
        recorder_.metrics_.count_end(record_);
        if (spdlog::should_log(spdlog::level::info)) spdlog::info(record_.summary());
        recorder_.open_.erase(record_.serial);
        if (recorder_.ended_.size() == records_kept) recorder_.ended_.pop_front();
        // What is left still has its outcome.
        recorder_.ended_.push_back(std::make_shared<const Record>(std::move(record_)));
    }

    generation::Ticket ticket;

private:
    struct Choice {
        std::optional<double> last_token;
        bool is_over = false;
    };

    [[nodiscard]] double elapsed() const { return seconds(Clock::now() - record_.arrived); }

    /// A request that was taken over from another worker has only some of its choices, under their old numbers.
    Choice* open_choice(std::uint32_t index) {
        if (index >= generation::max_choices) return nullptr;
        if (index >= choices_.size()) choices_.resize(index + 1);
        return choices_[index].is_over ? nullptr : &choices_[index];
    }

    void begin(std::size_t prompt_tokens) {
        record_.prompt_tokens = prompt_tokens;
        record_.prepared = elapsed();
        spdlog::debug("request {} begins with {} prompt tokens", record_.id, prompt_tokens);
    }

    void take_start(generation::Started& started) {
        if (record_.first_token) return;
        record_.first_token = elapsed();
        record_.start = fit_to_keep(started);
        recorder_.metrics_.count_start(record_);
        recorder_.links_.measure(record_.start, Clock::now());
        if (started.ends) end(Outcome::completed);
    }

    void take_token(const generation::Generated& token) {
        Choice* choice = open_choice(token.choice);
        if (choice == nullptr) return;
        if (token.finish == generation::Finish::stuck) return end(Outcome::invalid);
        const double now = elapsed();
        const auto gap = std::exchange(choice->last_token, now).transform([now](double last) { return now - last; });
        record_.last_token = now;
        record_.longest_gap = std::max(record_.longest_gap, gap.value_or(0));
        ++record_.completion_tokens;
        recorder_.metrics_.count_token(gap);
        if (token.finish) end_choice(token.choice);
    }

    void take_move(const generation::Resumed& resumed) {
        if (record_.moves.size() < max_moves) {
            record_.moves.push_back({elapsed(), printable(resumed.decode_worker), printable(resumed.reason)});
        }
        recorder_.metrics_.count_move();
    }

    void take_error(const Error& error) {
        const Outcome outcome = outcome_of(error.code);
        // The message of a client's mistake may quote its request.
        if (outcome != Outcome::invalid) record_.error = printable(error.message);
        end(outcome);
    }

    Recorder& recorder_;
    boost::container::small_vector<Choice, 1> choices_;
    std::size_t open_choices_ = 0;
    Record record_;
};

generation::Ticket Recorder::observe(Time arrived, generation::Request request, generation::Sink sink,
                                     const generation::Generate& generate) {
    const auto trace = std::make_shared<Trace>(*this, request.id, arrived);
    trace->begin_answer(request);
    trace->ticket = generate(std::move(request), [trace, sink = std::move(sink)](generation::Event event) {
        trace->take(event);
        sink(std::move(event));
    });
    const auto cancel = [trace] {
        trace->ticket = {};
        trace->end(Outcome::cancelled);
    };
    return generation::Ticket(cancel, [trace](std::uint32_t choice) {
        trace->end_choice(choice);
        trace->ticket.stop_choice(choice);
    });
}

void Recorder::note_unserved(std::string id, Time arrived, Outcome outcome) { Trace(*this, id, arrived).end(outcome); }

void Recorder::observe_prefill(const scheduling::Fetch& wanted, std::function<void(cluster::Offer)>& on_offer,
                               generation::Sink& on_error) {
    const auto trace = std::make_shared<Trace>(*this, wanted.request_id, Clock::now());
    trace->begin_prefill(wanted);
    on_offer = [trace, inner = std::move(on_offer)](const cluster::Offer& offer) {
        trace->take_offer(offer);
        inner(offer);
    };
    on_error = [trace, inner = std::move(on_error)](generation::Event event) {
        trace->take(event);
        inner(std::move(event));
    };
}

}  // namespace baton::monitoring
