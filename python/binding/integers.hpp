#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <span>
#include <vector>

namespace baton::python {

namespace nb = nanobind;

/// Reads block indices from a one-dimensional integer array or a sequence of ints. Raises if one does not fit.
std::vector<std::uint32_t> to_indices(nb::handle source);

/// Rows of integers, from a two-dimensional array or a sequence of tuples. A contiguous 64-bit array is not copied, and
/// its negative numbers are read as huge ones. Made and destroyed with the GIL; read with or without it.
class Rows {
public:
    Rows(nb::handle source, std::size_t columns);
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;

    [[nodiscard]] std::size_t size() const { return values_.size() / columns_; }
    [[nodiscard]] const std::uint64_t* operator[](std::size_t row) const { return values_.data() + row * columns_; }

private:
    std::size_t columns_;
    nb::ndarray<nb::ro, nb::device::cpu> borrowed_;
    std::vector<std::uint64_t> copied_;
    std::span<const std::uint64_t> values_;
};

/// Writes `source`, a sequence of tuples of `columns` ints, to `out`, which has room for exactly `rows` of them.
void copy_tuples(nb::handle source, std::size_t rows, std::size_t columns, std::uint64_t* out);

}  // namespace baton::python
