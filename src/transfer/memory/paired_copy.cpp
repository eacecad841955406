#include "transfer/memory/paired_copy.hpp"

#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/thread.hpp"

namespace baton::transfer {
namespace {

constexpr std::size_t least_paired_bytes = 256 << 10;

/// Longer than the pause between two segments of a transfer.
constexpr std::chrono::microseconds helper_spin{60};

class Helper {
public:
    Helper() {
        start_thread("baton-copy", [this] { run(); }).detach();
    }

    /// False if another agent has the helper. Otherwise finish() must follow.
    bool offer(const IoList& to, const IoList& from, std::size_t skip) {
        if (!advance(State::free, State::preparing)) return false;
        to_ = &to;
        from_ = &from;
        skip_ = skip;
        state_ = State::offered;
        ++offers_;
        offers_.notify_one();
        return true;
    }

    void finish() {
        if (advance(State::offered, State::copying)) copy();
        while (state_ != State::done) std::this_thread::yield();
        state_ = State::free;
    }

private:
    enum class State : std::uint8_t { free, preparing, offered, copying, done };

    bool advance(State from, State to) { return state_.compare_exchange_strong(from, to); }

    void copy() {
        copy_pieces(to_->pieces(), from_->pieces(), Stores::streaming, {.skip = skip_});
        state_ = State::done;
    }

    [[noreturn]] void run() {
        for (;;) {
            const int seen = offers_;
            if (advance(State::offered, State::copying)) copy();
            const Time until = Clock::now() + helper_spin;
            while (offers_ == seen && Clock::now() < until) std::this_thread::yield();
            offers_.wait(seen);
        }
    }

    std::atomic<State> state_ = State::free;
    std::atomic<int> offers_ = 0;
    const IoList* to_ = nullptr;
    const IoList* from_ = nullptr;
    std::size_t skip_ = 0;
};

Helper* helper() {
    // Never destroyed, since its thread never ends.
    static Helper* const only = machine::cores() > 1 ? new Helper : nullptr;
    return only;
}

}  // namespace

void copy_paired(const IoList& to, const IoList& from) {
    const std::size_t half = to.bytes() / 2;
    if (to.bytes() >= least_paired_bytes && helper() != nullptr && helper()->offer(to, from, half)) {
        copy_pieces(to.pieces(), from.pieces(), Stores::streaming, {.limit = half});
        helper()->finish();
    } else {
        copy_pieces(to.pieces(), from.pieces(), stores_for(to.bytes()));
    }
}

}  // namespace baton::transfer
