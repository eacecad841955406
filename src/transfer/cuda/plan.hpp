#pragma once

#include <vector>

#include "transfer/cuda/job.hpp"
#include "transfer/device/device.hpp"

/// Turns a copy into a job for the kernel. The job points into `room`, which is memory that the device can read.
namespace baton::transfer::cuda {

/// A run of bytes that is left to the copy engines.
struct LargeCopy {
    Address to;
    Address from;
    std::size_t bytes;
};

std::size_t room_for(const IoList& to, const IoList& from);
Job plan(const IoList& to, const IoList& from, Copy kind, std::byte* room, std::vector<LargeCopy>& large);

std::size_t room_for(const BlockList& to, const BlockList& from);
Job plan(const BlockList& to, const BlockList& from, std::byte* room);

/// How many blocks of threads to launch on a device with this many multiprocessors. Each block fills one.
unsigned blocks_for(const Job& job, unsigned multiprocessors);

}  // namespace baton::transfer::cuda
