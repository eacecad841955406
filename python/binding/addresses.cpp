// Raw addresses, as NIXL's callers name memory, turned into the region ids and offsets that cross the wire.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "binding/integers.hpp"
#include "binding/interpreter.hpp"
#include "binding/module.hpp"
#include "binding/pin.hpp"
#include "binding/spans.hpp"
#include "transfer/memory/span_data.hpp"

namespace baton::python {
namespace {

/// The addresses from `start` up to `end` are in `region`, from `offset` on.
struct Window {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    RegionId region = 0;
    std::uint64_t offset = 0;

    [[nodiscard]] bool holds(std::uint64_t address, std::uint64_t length) const {
        return address >= start && address <= end && length <= end - address;
    }
};

/// Immutable. Descriptors are rows of (address, length, device), and each must lie within one window.
class AddressMap {
public:
    /// From rows of (address, length, region, offset), which may overlap.
    explicit AddressMap(nb::handle source) {
        const Rows rows(source, 4);
        auto regions = std::make_shared<RegionSet>();
        std::vector<Window> all;
        for (std::size_t i = 0; i < rows.size(); ++i) {
            const std::uint64_t* row = rows[i];
            if (row[1] > ~row[0] || row[1] > ~row[3])
                raise(fail(Errc::out_of_range, "memory range {} wraps around", i));
            all.push_back({row[0], row[0] + row[1], regions->add(row[2]), row[3]});
        }
        regions_ = std::move(regions);
        // With no window inside an earlier one, the last to start at or before an address also reaches furthest.
        std::ranges::sort(all, {}, &Window::start);
        for (const Window& window : all) {
            if (windows_.empty() || window.end > windows_.back().end) windows_.push_back(window);
        }
    }

    [[nodiscard]] BoundList spans(nb::handle descriptors) const {
        const Rows rows(descriptors, 3);
        std::vector<Span> spans;
        spans.reserve(rows.size());
        translate(rows, [&](const Span& span) { spans.push_back(span); });
        return {SpanList(std::move(spans)), regions_};
    }

    /// One block for each descriptor, and the length that they all have, or 0. It builds runs as it goes, because
    /// BlockTable::from_spans would first need 24 bytes of fresh memory for every descriptor.
    [[nodiscard]] std::pair<BoundTable, std::uint64_t> table(nb::handle descriptors) const {
        std::vector<BlockRun> runs;
        translate(Rows(descriptors, 3), [&](const Span& span) { transfer::append_block(runs, span); });
        const bool even = std::ranges::all_of(runs, [&](const BlockRun& run) { return run.length == runs[0].length; });
        const std::uint64_t length = even && !runs.empty() ? runs[0].length : 0;
        return {{value_or_raise(BlockTable::from_runs(std::move(runs))), regions_}, length};
    }

private:
    template <class Sink>
    void translate(const Rows& rows, Sink sink) const {
        value_or_raise(without_gil([&]() -> Result<> {
            Window window{.start = 1};
            for (std::size_t i = 0, count = rows.size(); i < count; ++i) {
                const std::uint64_t address = rows[i][0];
                const std::uint64_t length = rows[i][1];
                if (!window.holds(address, length)) {
                    const auto after = std::ranges::upper_bound(windows_, address, {}, &Window::start);
                    if (after == windows_.begin() || !after[-1].holds(address, length)) {
                        return fail(Errc::not_found, "descriptor {} ({} bytes at {:#x}) is not in registered memory", i,
                                    length, address);
                    }
                    window = after[-1];
                }
                sink(Span{window.region, window.offset + (address - window.start), length});
            }
            return {};
        }));
    }

    std::vector<Window> windows_;
    std::shared_ptr<const RegionSet> regions_;
};

nb::object memory_at(std::uintptr_t address, std::size_t size) {
    const std::size_t into_page = address % static_cast<std::size_t>(getpagesize());
    auto* start = reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr): that is this function's job.
    // With MS_ASYNC this only checks that the pages exist.
    if (!std::in_range<Py_ssize_t>(size) || msync(start - into_page, size + into_page, MS_ASYNC) != 0) {
        raise(fail(Errc::invalid_argument, "the {} bytes at {:#x} are not host memory of this process", size, address));
    }
    return nb::steal(PyMemoryView_FromMemory(start, static_cast<Py_ssize_t>(size), PyBUF_WRITE));
}

}  // namespace

void bind_addresses(nb::module_& module) {
    nb::class_<AddressMap>(module, "AddressMap")
        .def(nb::init<nb::handle>())
        .def("spans", &AddressMap::spans)
        .def("table", &AddressMap::table);

    module.def("memory_at", memory_at);
    module.def("locate", [](nb::handle memory) {
        const Pin pin(memory);
        return std::tuple(reinterpret_cast<std::uintptr_t>(pin.bytes().data()), pin.bytes().size(), pin.device());
    });
    module.def("copy_tuples", [](nb::handle tuples, const nb::ndarray<std::uint64_t, nb::ndim<2>, nb::c_contig>& out) {
        copy_tuples(tuples, out.shape(0), out.shape(1), out.data());
    });
}

}  // namespace baton::python
