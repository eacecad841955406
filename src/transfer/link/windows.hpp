#pragma once

#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <memory>

#include "baton/spans.hpp"
#include "transfer/memory/mapping.hpp"
#include "transfer/memory/small_store.hpp"

namespace baton::transfer {

/// A peer's put_short regions that are mapped here, so that a put is one store. Under the agent's lock, but for put().
class Windows {
public:
    /// Stores into the selected window, or returns false if this put is not for it. Any thread, without the lock.
    bool put(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) const {
        const Window* window = selected_.load(std::memory_order_acquire);
        if (window == nullptr || window->region != region) return false;
        if (offset > window->bytes.size() || bytes.size() > window->bytes.size() - offset) return false;
        store_small(window->bytes.data() + offset, bytes);
        return true;
    }

    /// Closed windows keep their addresses, so only this many are ever opened. Puts to later ones are queued.
    static constexpr std::size_t capacity = 1024;

    void add(RegionId region, std::shared_ptr<Mapping> mapping) {
        if (all_.size() == capacity) return;
        open_[region] = &all_.emplace_front(region, mapping->bytes(), std::move(mapping));
    }

    [[nodiscard]] bool has(RegionId region) const { return open_.contains(region); }
    void select(RegionId region) { selected_.store(open_.at(region), std::memory_order_release); }
    void deselect() { selected_.store(nullptr, std::memory_order_relaxed); }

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
    struct Window {
        RegionId region;
        std::span<std::byte> bytes;
        std::shared_ptr<Mapping> mapping;
    };

    std::atomic<const Window*> selected_ = nullptr;
    boost::unordered_flat_map<RegionId, const Window*> open_;
    std::list<Window> all_;  ///< Closed ones too, since put() may still be looking at one.
};

}  // namespace baton::transfer
