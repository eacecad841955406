#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>

#include "generation/generator.hpp"

namespace baton::generation {

/// The sinks of a generator's open requests. A sink may close its own request, or any other, while it is called.
class Sinks {
public:
    void open(std::uint64_t id, Sink sink) { sinks_[id] = std::make_shared<Sink>(std::move(sink)); }

    /// False if it had ended already.
    bool close(std::uint64_t id) { return sinks_.erase(id) > 0; }

    /// The last event closes the request. Events for a closed one are dropped.
    void deliver(std::uint64_t id, Event event) {
        const auto found = sinks_.find(id);
        if (found == sinks_.end()) return;
        const std::shared_ptr<Sink> sink = found->second;
        if (is_last(event)) sinks_.erase(found);
        (*sink)(std::move(event));
    }

private:
    boost::unordered_flat_map<std::uint64_t, std::shared_ptr<Sink>> sinks_;
};

}  // namespace baton::generation
