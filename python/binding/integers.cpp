#include "binding/integers.hpp"

#include <limits>

#include "base/error.hpp"
#include "binding/interpreter.hpp"

namespace baton::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

bool view_as_array(nb::handle source, Array& array) {
    return !nb::isinstance<nb::list>(source) && !nb::isinstance<nb::tuple>(source) &&
           nb::try_cast(source, array, false);
}

template <class Out>
[[noreturn]] void raise_out_of_range(std::string_view number) {
    raise(fail(Errc::out_of_range, "{} is not between 0 and {}", number, std::numeric_limits<Out>::max()));
}

template <class Out>
Out to_integer(nb::handle number) {
    const nb::object exact = PyLong_Check(number.ptr()) ? nb::borrow(number) : nb::steal(PyNumber_Index(number.ptr()));
    if (!exact.is_valid()) throw nb::python_error();
    const auto value = PyLong_AsUnsignedLong(exact.ptr());
    if (value >= std::numeric_limits<Out>::max() && (PyErr_Occurred() != nullptr || !std::in_range<Out>(value))) {
        PyErr_Clear();
        raise_out_of_range<Out>(nb::str(exact).c_str());
    }
    return static_cast<Out>(value);
}

template <class In, class Out>
bool copy_if_of_type(const Array& array, std::vector<Out>& out) {
    if (array.dtype() != nb::dtype<In>()) return false;
    out.resize(array.size());
    const std::size_t rows = array.shape(0);
    const std::size_t columns = array.size() / rows;
    const std::int64_t row_stride = array.stride(0);
    for (std::size_t column = 0; column < columns; ++column) {
        const In* in = static_cast<const In*>(array.data()) + std::int64_t(column) * array.stride(array.ndim() - 1);
        for (std::size_t row = 0; row < rows; ++row, in += row_stride) {
            if (!std::in_range<Out>(*in)) [[unlikely]]
                raise_out_of_range<Out>(std::to_string(*in));
            out[row * columns + column] = static_cast<Out>(*in);
        }
    }
    return true;
}

template <class Out>
std::vector<Out> copy_array(const Array& array) {
    std::vector<Out> out;
    const auto copy = [&]<class... In> { return (copy_if_of_type<In>(array, out) || ...); };
    if (array.size() > 0 &&
        !copy.template operator()<std::int32_t, std::int64_t, std::uint32_t, std::uint64_t, short, unsigned short>()) {
        throw nb::type_error("the array must hold integers of 16, 32 or 64 bits");
    }
    return out;
}

/// A copy that no __index__ method can change while it is being read. A tuple is its own copy.
nb::tuple frozen(nb::handle sequence) {
    return nb::isinstance<nb::tuple>(sequence) ? nb::borrow<nb::tuple>(sequence) : nb::tuple(sequence);
}

}  // namespace

std::vector<std::uint32_t> to_indices(nb::handle source) {
    if (Array array; view_as_array(source, array)) {
        if (array.ndim() != 1) raise(fail(Errc::invalid_argument, "indices have one dimension, not {}", array.ndim()));
        return copy_array<std::uint32_t>(array);
    }
    const nb::tuple numbers = frozen(source);
    std::vector<std::uint32_t> indices;
    indices.reserve(numbers.size());
    for (const nb::handle number : numbers) indices.push_back(to_integer<std::uint32_t>(number));
    return indices;
}

void copy_tuples(nb::handle source, std::size_t rows, std::size_t columns, std::uint64_t* out) {
    for (std::size_t row = 0; row < rows; ++row) {
        const nb::tuple numbers = frozen(source[row]);
        if (numbers.size() != columns) {
            raise(fail(Errc::invalid_argument, "row {} has {} numbers, and needs {}", row, numbers.size(), columns));
        }
        for (const nb::handle number : numbers) *out++ = to_integer<std::uint64_t>(number);
    }
}

Rows::Rows(nb::handle source, std::size_t columns) : columns_(columns) {
    if (!view_as_array(source, borrowed_)) {
        const std::size_t rows = nb::len(source);
        copied_.resize(rows * columns);
        copy_tuples(source, rows, columns, copied_.data());
        values_ = copied_;
        return;
    }
    if (borrowed_.size() == 0) return;
    if (borrowed_.ndim() != 2 || borrowed_.shape(1) != columns) {
        raise(fail(Errc::invalid_argument, "the array must have the shape (n, {})", columns));
    }
    const bool wide = borrowed_.dtype() == nb::dtype<std::uint64_t>() || borrowed_.dtype() == nb::dtype<std::int64_t>();
    if (wide && borrowed_.stride(1) == 1 && std::cmp_equal(borrowed_.stride(0), columns)) {
        values_ = {static_cast<const std::uint64_t*>(borrowed_.data()), borrowed_.size()};
    } else {
        values_ = copied_ = copy_array<std::uint64_t>(borrowed_);
    }
}

}  // namespace baton::python
