#pragma once

#include <cuda.h>

#include <cstddef>
#include <mutex>

/// A stand-in for NVIDIA's driver, so that the code above it is tested where there is no GPU. It is as unforgiving as
/// the real one may be: the CPU cannot touch device memory, queued work runs as late as it can, and a copy that
/// leaves its allocation, or finds it gone, ruins the process's use of every device.
namespace baton::simulated {

inline constexpr int device_count = 2;

/// Every call holds it.
std::mutex& driver_lock();

/// The device of this thread's context, or -1.
int current_device();
CUcontext context_of(int device);

/// Where `bytes` at `address` really are, if `device` can reach them, and else null. Unless `from_kernel`, any other
/// address is the host's.
std::byte* reach(CUdeviceptr address, std::size_t bytes, int device, bool from_kernel);

}  // namespace baton::simulated
