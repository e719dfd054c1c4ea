// Just enough of CUDA to run the kernels on the host, for tests.
//
// A block's threads are fibres that take turns between barriers. The order of their turns flips
// from one block to the next, so that a missing barrier shows as a wrong result.

#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static thread_local

struct Coordinates {
    unsigned x, y, z;
};
static thread_local Coordinates threadIdx, blockIdx;

namespace shim {

const unsigned MAX_THREADS = 128, STACK_BYTES = 1 << 16;

struct Block {
    ucontext_t scheduler, fibres[MAX_THREADS];
    char stacks[MAX_THREADS][STACK_BYTES];
    bool finished[MAX_THREADS];
    double exchange[MAX_THREADS];
    void (*body)(const void*);
    const void* arguments;
};
static thread_local Block* block;

static void run_fibre() {
    block->body(block->arguments);
    block->finished[threadIdx.x] = true;
}

static void run_block(unsigned threads, bool backwards) {
    for (unsigned t = 0; t < threads; t++) {
        getcontext(&block->fibres[t]);
        block->fibres[t].uc_stack.ss_sp = block->stacks[t];
        block->fibres[t].uc_stack.ss_size = STACK_BYTES;
        block->fibres[t].uc_link = &block->scheduler;
        makecontext(&block->fibres[t], run_fibre, 0);
        block->finished[t] = false;
    }
    for (unsigned finished = 0; finished < threads;) {
        for (unsigned turn = 0; turn < threads; turn++) {
            threadIdx.x = backwards ? threads - 1 - turn : turn;
            swapcontext(&block->scheduler, &block->fibres[threadIdx.x]);
            finished += block->finished[threadIdx.x];
        }
        if (finished != 0 && finished != threads) {
            std::fputs("some threads left the kernel while others wait at a barrier\n", stderr);
            std::abort();
        }
    }
}

static void run_grid(void (*body)(const void*), const unsigned* grid, unsigned threads, const void* arguments) {
    std::unique_ptr<Block> own(new Block);
    block = own.get();
    block->body = body;
    block->arguments = arguments;
    for (blockIdx.z = 0; blockIdx.z < grid[2]; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid[1]; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid[0]; blockIdx.x++)
                run_block(threads, (blockIdx.x + blockIdx.y + blockIdx.z) % 2);
}

}  // namespace shim

static void __syncthreads() { swapcontext(&shim::block->fibres[threadIdx.x], &shim::block->scheduler); }

template <typename T>
static T __shfl_xor_sync(unsigned, T value, int partner) {
    shim::block->exchange[threadIdx.x] = value;
    __syncthreads();
    T theirs = (T)shim::block->exchange[threadIdx.x ^ partner];
    __syncthreads();
    return theirs;
}

// Exports `launch_NAME(grid, threads, arguments)` for a kernel.
#define EXPORT(NAME)                                                                              \
    extern "C" void launch_##NAME(const unsigned* grid, unsigned threads, const void* arguments) { \
        shim::run_grid([](const void* a) { NAME(*(const Arguments*)a); }, grid, threads, arguments); \
    }
