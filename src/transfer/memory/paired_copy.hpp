#pragma once

#include "transfer/memory/copy.hpp"

namespace baton::transfer {

/// Copies that may still be under way. One core cannot keep memory busy, so large ones are shared with a second thread,
/// which goes on while this one prepares the next. The process starts that thread on first use, and it sleeps when
/// idle. If it is busy or slow to wake, this one does it all. Under the agent's lock, and finished before that is let
/// go.
class PairedCopies {
public:
    PairedCopies() = default;
    PairedCopies(const PairedCopies&) = delete;
    PairedCopies& operator=(const PairedCopies&) = delete;
    ~PairedCopies() = default;

    /// Begins to copy one list to another of the same size, in no order with the earlier ones. Both lists are taken.
    void add(IoList& to, IoList& from);

    /// Returns once every byte has landed.
    void finish() {
        if (has_helper_) [[unlikely]] {
            release_helper();
        }
    }

private:
    void release_helper();

    bool has_helper_ = false;
};

}  // namespace baton::transfer
