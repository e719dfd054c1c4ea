// What the threads of a block do together. Every program begins with this file.

typedef unsigned long long Index;

#define THREADS 128
#define WHOLE_WARP 0xffffffffu

__device__ __forceinline__ float larger(float a, float b) { return fmaxf(a, b); }

__device__ __forceinline__ double larger(double a, double b) { return fmax(a, b); }

// The sum or the largest of a value over the block, in a fixed order. Every thread gets it.
template <bool IS_SUM, typename T>
__device__ __forceinline__ T over_block(T value) {
    __shared__ T of_warp[THREADS / 32];
    for (int partner = 1; partner < 32; partner *= 2) {
        T theirs = __shfl_xor_sync(WHOLE_WARP, value, partner);
        value = IS_SUM ? value + theirs : larger(value, theirs);
    }
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < THREADS / 32; warp++)
        value = IS_SUM ? value + of_warp[warp] : larger(value, of_warp[warp]);
    __syncthreads();
    return value;
}

template <typename T>
__device__ __forceinline__ T block_sum(T value) { return over_block<true>(value); }

template <typename T>
__device__ __forceinline__ T block_max(T value) { return over_block<false>(value); }

// A float that is no less than the value.
__device__ __forceinline__ float rounded_up(double value) { return (float)(value * (value > 0 ? 1.000001 : 0.999999)); }
