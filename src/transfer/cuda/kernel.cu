// The one kernel, which gathers and scatters. It includes no CUDA header, so that clang compiles it without a toolkit.

#include "transfer/cuda/job.hpp"

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif

namespace baton::transfer::cuda {
namespace {

constexpr unsigned vector_bytes = 16;

struct Vector {
    unsigned a, b, c, d;
};

// These mark their lines to be evicted first, so that a transfer does not push the model's data out of the cache.
__device__ Vector load(Address from) {
    Vector v;
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.a), "=r"(v.b), "=r"(v.c), "=r"(v.d)
                 : "l"(from));
    return v;
}

__device__ void store(Address to, Vector v) {
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(v.a), "r"(v.b), "r"(v.c), "r"(v.d));
}

/// Sixteen bytes from any address, put together from the aligned words that hold them.
__device__ Vector load_unaligned(Address from) {
    const auto* words = reinterpret_cast<const unsigned*>(from & ~3ULL);
    const unsigned shift = 8 * (from & 3);
    const auto join = [shift](unsigned low, Address high) {
        return static_cast<unsigned>((high << 32 | low) >> shift);
    };
    const unsigned last = shift == 0 ? 0 : words[4];
    return {join(words[0], words[1]), join(words[1], words[2]), join(words[2], words[3]), join(words[3], last)};
}

__device__ void copy_aligned(Address to, Address from, unsigned end, unsigned at, unsigned step) {
    for (; at + (loads_in_flight - 1) * step < end; at += loads_in_flight * step) {
        Vector held[loads_in_flight];
#pragma unroll
        for (unsigned i = 0; i < loads_in_flight; ++i) held[i] = load(from + (at + i * step));
#pragma unroll
        for (unsigned i = 0; i < loads_in_flight; ++i) store(to + (at + i * step), held[i]);
    }
    for (; at < end; at += step) store(to + at, load(from + at));
}

__device__ void copy_bytes(const Unit& unit, unsigned at, unsigned end, unsigned step) {
    for (; at < end; at += step) reinterpret_cast<char*>(unit.to)[at] = reinterpret_cast<const char*>(unit.from)[at];
}

/// One lane's share of a unit. Stores are whole vectors, but for the bytes at either end.
__device__ void copy_unit(const Unit unit, unsigned lane, unsigned lanes) {
    const unsigned to_boundary = -unit.to % vector_bytes;
    const unsigned head = to_boundary < unit.bytes ? to_boundary : unit.bytes;
    const Address to = unit.to + head;
    const Address from = unit.from + head;
    // An unaligned load must not reach past the last byte.
    const unsigned spare = from % 4 == 0 ? 0 : 3;
    const unsigned body = unit.bytes - head > spare ? (unit.bytes - head - spare) / vector_bytes * vector_bytes : 0;
    if (from % vector_bytes == 0) {
        copy_aligned(to, from, body, lane * vector_bytes, lanes * vector_bytes);
    } else {
        for (unsigned at = lane * vector_bytes; at < body; at += lanes * vector_bytes) {
            store(to + at, load_unaligned(from + at));
        }
    }
    copy_bytes(unit, lane, head, lanes);
    copy_bytes(unit, head + body + lane, unit.bytes, lanes);
}

}  // namespace

/// The job's lists lie in host memory, where a read takes microseconds. So each block of threads works through tiles of
/// units, one a thread, and asks for the next tile before it copies this one.
extern "C" __global__ void __launch_bounds__(block_threads, 1) baton_copy(const Job job) {
    __shared__ Origin to[max_origins];
    __shared__ Origin from[max_origins];
    __shared__ Unit tile[block_threads];
    const unsigned thread = threadIdx.x;
    const unsigned first = Address{job.units} * blockIdx.x / gridDim.x;
    const unsigned end = Address{job.units} * (blockIdx.x + 1) / gridDim.x;

    Unit fetched{};
    if (first + thread < end) fetched = fetch(job, first + thread);
    // Different threads fetch the two sides' origins, so that neither read waits for the other.
    if (thread < job.to.origin_count) to[thread] = job.to.origins[thread];
    if (const unsigned run = block_threads - 1 - thread; run < job.from.origin_count) from[run] = job.from.origins[run];

    for (unsigned start = first; start < end; start += block_threads) {
        const unsigned count = end - start < block_threads ? end - start : block_threads;
        __syncthreads();
        if (thread < count) tile[thread] = unit_of(job, to, from, start + thread, fetched);
        if (start + thread + block_threads < end) fetched = fetch(job, start + thread + block_threads);
        __syncthreads();
        for (unsigned i = thread / job.lanes; i < count; i += block_threads / job.lanes) {
            copy_unit(tile[i], thread % job.lanes, job.lanes);
        }
    }
}

}  // namespace baton::transfer::cuda
