// Just enough of CUDA to run the kernels on the host, for tests.
//
// A block's threads are fibres that take turns between barriers. The order of their turns flips
// from one block to the next, so that a missing barrier shows as a wrong result.

#include <setjmp.h>
#include <ucontext.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static thread_local

struct Coordinates {
    unsigned x, y, z;
};
static thread_local Coordinates threadIdx, blockIdx, gridDim;

namespace shim {

const unsigned MAX_THREADS = 128, STACK_BYTES = 1 << 16;

static void require(bool holds, const char* complaint) {
    if (!holds) std::fprintf(stderr, "%s\n", complaint), std::abort();
}

struct Block {
    jmp_buf scheduler, fibres[MAX_THREADS];
    char stacks[MAX_THREADS][STACK_BYTES];
    bool finished[MAX_THREADS];
    // Threads exchange through each half in turn, so that one barrier is enough.
    double exchange[2][MAX_THREADS][6];
    unsigned exchanges[MAX_THREADS];
    std::function<void()> body;
};
static thread_local Block* block;

// Unlike swapcontext, this makes no system call.
__attribute__((noinline)) static void jump(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

static void yield() { jump(block->fibres[threadIdx.x], block->scheduler); }

static void run_fibre() {
    for (;; block->finished[threadIdx.x] = true) yield(), block->body();
}

__attribute__((noinline)) static void start_fibre() {
    ucontext_t fibre;
    getcontext(&fibre);
    fibre.uc_stack.ss_sp = block->stacks[threadIdx.x];
    fibre.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fibre, run_fibre, 0);
    if (!_setjmp(block->scheduler)) setcontext(&fibre);
}

static void run_block(unsigned threads, bool backwards) {
    for (unsigned t = 0; t < threads; t++) block->finished[t] = false, block->exchanges[t] = 0;
    for (unsigned finished = 0; finished < threads;) {
        for (unsigned turn = 0; turn < threads; turn++) {
            threadIdx.x = backwards ? threads - 1 - turn : turn;
            jump(block->scheduler, block->fibres[threadIdx.x]);
            finished += block->finished[threadIdx.x];
        }
        require(finished == 0 || finished == threads, "some threads left the kernel while others wait at a barrier");
    }
}

static void run_grid(const unsigned* grid, unsigned threads, std::function<void()> body) {
    static thread_local std::unique_ptr<Block> own;
    if (!own) {
        own.reset(block = new Block);
        for (threadIdx.x = 0; threadIdx.x < MAX_THREADS; threadIdx.x++) start_fibre();
    }
    block->body = body;
    gridDim = {grid[0], grid[1], 1};
    for (blockIdx.y = 0; blockIdx.y < grid[1]; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < grid[0]; blockIdx.x++) run_block(threads, (blockIdx.x + blockIdx.y) % 2);
}

// Offers some numbers to the other threads, and returns what each thread offered.
static auto exchange(std::initializer_list<double> numbers) {
    auto all = block->exchange[block->exchanges[threadIdx.x]++ % 2];
    std::memcpy(all[threadIdx.x], numbers.begin(), numbers.size() * sizeof(double));
    yield();
    return all;
}

struct Bytes {
    const void* start;
    size_t size;
};

template <typename... Parameters, size_t... K>
static void call(void (*kernel)(Parameters...), const Bytes* arguments, std::index_sequence<K...>) {
    require(((arguments[K].size == sizeof(Parameters)) && ...), "an argument has the wrong size");
    kernel(*(const Parameters*)arguments[K].start...);
}

template <typename... Parameters>
static void launch(void (*kernel)(Parameters...), const unsigned* grid, unsigned threads, const Bytes* arguments, size_t count) {
    require(count == sizeof...(Parameters), "a kernel got the wrong number of arguments");
    run_grid(grid, threads, [=] { call(kernel, arguments, std::index_sequence_for<Parameters...>()); });
}

}  // namespace shim

static void __syncthreads() { shim::yield(); }

template <typename T>
static T __shfl_xor_sync(unsigned, T value, int partner) {
    auto all = shim::exchange({(double)value});
    return (T)all[threadIdx.x ^ partner][0];
}

// PTX's ex2.approx.ftz, to about as many digits, in a form that the compiler can vectorise.
static inline float power_of_two(float x) {
    float floored = x < -127 ? -127 : x;
    int32_t biased = (int32_t)(floored + 127.5f), bits = biased << 23;
    float f = (floored - (biased - 127)) * 0.69314718f, scale;
    std::memcpy(&scale, &bits, 4);
    return scale * (1 + f * (1 + f * (1.f / 2 + f * (1.f / 6 + f * (1.f / 24 + f * (1.f / 120 + f * (1.f / 720)))))));
}

// To ten bits of fraction, with ties away from zero.
static inline float to_tf32(float x) {
    uint32_t bits;
    std::memcpy(&bits, &x, 4);
    bits = (bits + 0x1000) & ~0x1fffu;
    std::memcpy(&x, &bits, 4);
    return x;
}

// PTX's mma.m16n8k8 for TF32, which rounds its sums towards zero.
static inline void mma(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    auto all = shim::exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
    auto warp = all + threadIdx.x / 32 * 32;
    for (unsigned r = 0; r < 4; r++) {
        unsigned row = threadIdx.x % 32 / 4 + 8 * (r / 2), column = 2 * (threadIdx.x % 4) + r % 2;
        double sum = c[r];
        for (unsigned k = 0; k < 8; k++) sum += warp[4 * (row % 8) + k % 4][row / 8 + 2 * (k / 4)] * warp[4 * column + k % 4][4 + k / 4];
        c[r] = std::fabs((float)sum) > std::fabs(sum) ? std::nextafterf((float)sum, 0) : (float)sum;
    }
}

// Exports `launch_NAME` for a kernel.
#define EXPORT(NAME)                                                                                              \
    extern "C" void launch_##NAME(const unsigned* grid, unsigned threads, const shim::Bytes* arguments, size_t count) { \
        shim::launch(NAME, grid, threads, arguments, count);                                                      \
    }
