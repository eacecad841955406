#pragma once

#include <mutex>
#include <vector>

namespace baton::transfer::cuda {

/// Handles that are slow to make or to destroy, kept for their next use. Any thread.
template <class Handle>
class Pool {
public:
    /// Null if there is none.
    Handle take() {
        const std::scoped_lock lock(mutex_);
        if (spare_.empty()) return nullptr;
        const Handle last = spare_.back();
        spare_.pop_back();
        return last;
    }

    void give_back(Handle handle) {
        const std::scoped_lock lock(mutex_);
        spare_.push_back(handle);
    }

private:
    std::mutex mutex_;
    std::vector<Handle> spare_;
};

}  // namespace baton::transfer::cuda
