#include "binding/spans.hpp"

#include <nanobind/stl/unordered_set.h>

#include "base/error.hpp"
#include "binding/integers.hpp"
#include "binding/interpreter.hpp"
#include "binding/module.hpp"

namespace baton::python {
namespace {

std::vector<Span> to_spans(nb::handle source, RegionSet& regions) {
    const Rows rows(source, 3);
    std::vector<Span> spans;
    spans.reserve(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) spans.push_back({regions.add(rows[i][0]), rows[i][1], rows[i][2]});
    return spans;
}

void make_list(BoundList* self, nb::handle source) {
    auto regions = std::make_shared<RegionSet>();
    SpanList list(to_spans(source, *regions));
    new (self) BoundList{std::move(list), std::move(regions)};
}

void table_from_runs(BoundTable* self, nb::handle source) {
    const Rows rows(source, 7);
    auto regions = std::make_shared<RegionSet>();
    std::vector<BlockRun> runs;
    runs.reserve(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::uint64_t* row = rows[i];
        runs.push_back({regions->add(row[0]), row[1], row[2], row[3], row[4], row[5], row[6]});
    }
    new (self) BoundTable{value_or_raise(BlockTable::from_runs(std::move(runs))), std::move(regions)};
}

BoundTable table_from_spans(nb::handle source) {
    auto regions = std::make_shared<RegionSet>();
    BlockTable table = value_or_raise(BlockTable::from_spans(to_spans(source, *regions)));
    return {std::move(table), std::move(regions)};
}

BoundList select(const BoundTable& self, nb::handle indices) {
    return {value_or_raise(self.table.select(to_indices(indices))), self.regions};
}

}  // namespace

void RegionSet::insert(std::uint64_t number) {
    if (!std::in_range<RegionId>(number)) raise(fail(Errc::out_of_range, "{} is too large for a region's id", number));
    ids_.insert(static_cast<RegionId>(number));
    last_ = number;
}

void bind_spans(nb::module_& module) {
    nb::class_<BoundList>(module, "SpanList", "One side of a transfer: bytes in list order. Immutable and reusable.")
        .def("__init__", make_list, nb::arg("spans"))
        .def_prop_ro("nbytes", [](const BoundList& self) { return self.list.bytes(); })
        .def("_regions", [](const BoundList& self) { return self.regions->ids(); });

    nb::class_<BoundTable>(module, "BlockTable", "A pool of blocks, described once and then moved by index.")
        .def("__init__", table_from_runs, nb::arg("runs"))
        .def_static("from_spans", table_from_spans, nb::arg("spans"))
        .def("select", select, nb::arg("indices"))
        .def("__len__", [](const BoundTable& self) { return self.table.size(); });
}

}  // namespace baton::python
