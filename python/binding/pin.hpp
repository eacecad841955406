#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

namespace baton::python {

/// The memory of a buffer or DLPack tensor, held alive and in place. Raises unless it is contiguous memory of the host
/// or of a CUDA device. Made and destroyed with the GIL.
class Pin {
public:
    explicit Pin(nanobind::handle object);

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    [[nodiscard]] bool read_only() const { return read_only_; }
    /// The number of the CUDA device that holds it.
    [[nodiscard]] std::optional<int> device() const { return device_; }

private:
    struct Release {
        void operator()(Py_buffer* buffer) const;
    };

    void hold_buffer(nanobind::handle object);
    void hold_tensor(nanobind::handle object);
    void hold_device_tensor(nanobind::handle object);

    std::unique_ptr<Py_buffer, Release> buffer_;
    nanobind::ndarray<nanobind::ro, nanobind::c_contig> tensor_;
    std::span<std::byte> bytes_;
    bool read_only_ = false;
    std::optional<int> device_;
};

}  // namespace baton::python
