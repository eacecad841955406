#include "transfer/memory/paired_copy.hpp"

#include <array>
#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/thread.hpp"

namespace baton::transfer {
namespace {

constexpr std::size_t least_paired_bytes = 256 << 10;

/// A copy is cut into this many shares, which go to whichever thread is free.
constexpr std::size_t shares_in_a_copy = 4;
/// What is left for the helper while the next copy is prepared.
constexpr std::size_t shares_left_waiting = 2;

/// Longer than the pause between two steps of a transfer.
constexpr std::chrono::microseconds helper_spin{60};

/// The second thread, and the copies that it shares with whoever has hired it.
class Helper {
public:
    Helper() {
        start_thread("baton-copy", [this] { run(); }).detach();
    }

    bool hire() { return !hired_.exchange(true); }

    void add(IoList& to, IoList& from) {
        if (offered_ - settled_ == copies_.size() * shares_in_a_copy) finish();
        Copy& copy = copy_of(offered_);
        std::swap(copy.to, to);
        std::swap(copy.from, from);
        offered_ += shares_in_a_copy;
        offered_.notify_one();
        while (take_share(shares_left_waiting)) {
        }
    }

    void dismiss() {
        finish();
        hired_ = false;
    }

private:
    struct Copy {
        IoList to;
        IoList from;
    };

    Copy& copy_of(std::uint32_t share) { return copies_[share / shares_in_a_copy % copies_.size()]; }

    /// Does the next share, if more than `leaving` are waiting.
    bool take_share(std::uint32_t leaving) {
        std::uint32_t share = taken_;
        do {
            if (offered_ - share <= leaving) return false;
        } while (!taken_.compare_exchange_weak(share, share + 1));
        const Copy& copy = copy_of(share);
        const auto edge = [&](std::size_t number) { return copy.to.bytes() * number / shares_in_a_copy; };
        const std::size_t number = share % shares_in_a_copy;
        copy_pieces(copy.to.pieces(), copy.from.pieces(), Stores::streaming,
                    {edge(number), edge(number + 1) - edge(number)});
        ++done_;
        return true;
    }

    void finish() {
        while (take_share(0)) {
        }
        settled_ = offered_;
        while (done_ != settled_) std::this_thread::yield();
    }

    [[noreturn]] void run() {
        for (;;) {
            const std::uint32_t seen = offered_;
            while (take_share(0)) {
            }
            const Time until = Clock::now() + helper_spin;
            while (offered_ == seen && Clock::now() < until) std::this_thread::yield();
            offered_.wait(seen);
        }
    }

    std::atomic<bool> hired_ = false;
    std::array<Copy, 16> copies_;
    /// Counts of shares, which may wrap around.
    std::uint32_t settled_ = 0;
    std::atomic<std::uint32_t> offered_ = 0;
    std::atomic<std::uint32_t> taken_ = 0;
    std::atomic<std::uint32_t> done_ = 0;
};

Helper* helper() {
    // Never destroyed, since its thread never ends.
    static Helper* const only = machine::cores() > 1 ? new Helper : nullptr;
    return only;
}

}  // namespace

void PairedCopies::add(IoList& to, IoList& from) {
    const bool is_large = to.bytes() >= least_paired_bytes;
    if (is_large && !has_helper_) has_helper_ = helper() != nullptr && helper()->hire();
    if (is_large && has_helper_) {
        helper()->add(to, from);
    } else {
        copy_pieces(to.pieces(), from.pieces(), stores_for(to.bytes()));
    }
}

void PairedCopies::release_helper() {
    helper()->dismiss();
    has_helper_ = false;
}

}  // namespace baton::transfer
