#pragma once

#include <cstdint>
#include <memory>
#include <unordered_set>

#include "baton/spans.hpp"

namespace baton::python {

/// The regions that a list or table names, so that a read into read-only memory can be refused without a second pass.
class RegionSet {
public:
    /// Checks that `number` can be a region's id, and adds it. With the GIL.
    RegionId add(std::uint64_t number) {
        if (number != last_ || ids_.empty()) insert(number);
        return static_cast<RegionId>(number);
    }

    [[nodiscard]] const std::unordered_set<RegionId>& ids() const { return ids_; }

private:
    void insert(std::uint64_t number);

    std::uint64_t last_ = 0;
    std::unordered_set<RegionId> ids_;
};

struct BoundList {
    SpanList list;
    std::shared_ptr<const RegionSet> regions;
};

struct BoundTable {
    BlockTable table;
    std::shared_ptr<const RegionSet> regions;
};

}  // namespace baton::python
