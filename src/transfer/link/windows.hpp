#pragma once

#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <memory>

#include "baton/window.hpp"
#include "transfer/memory/mapping.hpp"

namespace baton::transfer {

/// A peer's put_short regions that are mapped here, so that a put is one store. Under the agent's lock.
class Windows {
public:
    /// Closed windows keep their addresses, so only this many are ever opened. Puts to later ones are queued.
    static constexpr std::size_t capacity = 1024;

    /// The window that any thread may put into without the lock. Never null.
    [[nodiscard]] const std::atomic<const Window*>& selected() const { return selected_; }

    void add(RegionId region, std::shared_ptr<Mapping> mapping) {
        if (all_.size() == capacity) return;
        open_[region] = &all_.emplace_front(Window{region, mapping->bytes()}, std::move(mapping));
    }

    [[nodiscard]] bool has(RegionId region) const { return open_.contains(region); }
    const Window& select(RegionId region) { return *(selected_ = &open_.at(region)->window); }
    void deselect() { selected_.store(&none, std::memory_order_relaxed); }

    void close(RegionId region) {
        const auto found = open_.find(region);
        if (found == open_.end()) return;
        deselect();
        found->second->mapping->blank();
        open_.erase(found);
    }

    void close_all() {
        while (!open_.empty()) close(open_.begin()->first);
    }

private:
    static constexpr Window none{};

    struct Entry {
        Window window;
        std::shared_ptr<Mapping> mapping;
    };

    std::atomic<const Window*> selected_ = &none;
    boost::unordered_flat_map<RegionId, const Entry*> open_;
    std::list<Entry> all_;  ///< Closed ones too, since a put may still be looking at one.
};

}  // namespace baton::transfer
