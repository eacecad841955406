#include "binding/pin.hpp"

#include "base/error.hpp"
#include "binding/interpreter.hpp"

namespace baton::python {
namespace {

[[noreturn]] void refuse(nb::handle object, std::string_view reason) {
    raise(fail(Errc::invalid_argument, "this {} {}", nb::inst_name(object).c_str(), reason));
}

constexpr std::string_view scattered =
    "is not contiguous; register the whole of its base, and name the parts with spans";

std::optional<int> device_of(nb::handle tensor) {
    const nb::object place = tensor.attr("__dlpack_device__")();
    switch (const int kind = nb::cast<int>(nb::int_(place[0]))) {
        case nb::device::cpu::value:
        case nb::device::cuda_host::value:
        case nb::device::rocm_host::value: return std::nullopt;
        case nb::device::cuda::value:
        case nb::device::cuda_managed::value: return nb::cast<int>(nb::int_(place[1]));
        default:
            refuse(tensor, std::format("is on a device of DLPack type {}, and Baton moves host and CUDA memory", kind));
    }
}

}  // namespace

Pin::Pin(nb::handle object) {
    const bool is_tensor = nb::hasattr(object, "__dlpack_device__");
    if (is_tensor) device_ = device_of(object);
    if (device_) {
        hold_device_tensor(object);
    } else if (PyObject_CheckBuffer(object.ptr()) != 0) {
        hold_buffer(object);
    } else if (is_tensor) {
        hold_tensor(object);
    } else {
        throw nb::type_error(
            std::format("{} is not a buffer or a DLPack tensor", nb::inst_name(object).c_str()).c_str());
    }
}

void Pin::Release::operator()(Py_buffer* buffer) const {
    PyBuffer_Release(buffer);
    delete buffer;
}

void Pin::hold_buffer(nb::handle object) {
    if (nb::getattr(nb::getattr(object, "dtype", nb::none()), "hasobject", nb::none()).is(Py_True)) {
        refuse(object, "holds pointers to Python objects, not data");
    }
    buffer_.reset(new Py_buffer{});
    // Not asking for the format lets in types that have none, such as bfloat16.
    if (PyObject_GetBuffer(object.ptr(), buffer_.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
    if (PyBuffer_IsContiguous(buffer_.get(), 'C') == 0) refuse(object, scattered);
    bytes_ = {static_cast<std::byte*>(buffer_->buf), static_cast<std::size_t>(buffer_->len)};
    read_only_ = buffer_->readonly != 0;
}

void Pin::hold_tensor(nb::handle object) {
    if (!nb::try_cast(object, tensor_, false)) {
        // If the tensor cannot be exported at all, its own error says why.
        object.attr("__dlpack__")();
        refuse(object, scattered);
    }
    bytes_ = {static_cast<std::byte*>(const_cast<void*>(tensor_.data())), tensor_.nbytes()};
    nb::ndarray<> writable;
    read_only_ = !nb::try_cast(object, writable, false);
}

void Pin::hold_device_tensor(nb::handle object) {
    // Each transfer is ordered against a stream, so nothing needs to be synchronised now.
    const nb::object capsule = object.attr("__dlpack__")(nb::arg("stream") = -1);
    if (!nb::try_cast(capsule, tensor_, false)) refuse(object, scattered);
    bytes_ = {static_cast<std::byte*>(const_cast<void*>(tensor_.data())), tensor_.nbytes()};
}

}  // namespace baton::python
