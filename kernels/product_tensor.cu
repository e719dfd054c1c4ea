// A tile's product on tensor cores, from compute capability 8.0 on. Each warp takes 32 queries by 64 sources.
//
// TF32 has 11 bits, so each number is split into a high and a low part, and three products give 22 bits.
// Tensor cores round their sums towards zero, so each sum of eight is added to the exponent outside them.

#define OWN_QUERIES 4
#define OWN_SOURCES 16
#define ROW 4
// The four coordinates that a warp reads at once then lie in different banks.
#define PADDING 8

#ifdef __CUDA_ARCH__
__device__ __forceinline__ float to_tf32(float x) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return __uint_as_float(bits);
}

// c += a·b for a of 16 × 8 and b of 8 × 8. Lane 4g + t holds a[g + 8(r%2)][t + 4(r/2)], b[t + 4r][g]
// and c[g + 8(r/2)][2t + r%2] in its register r.
__device__ __forceinline__ void mma(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])), "r"(__float_as_uint(a[3])),
          "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}
#endif

__device__ __forceinline__ void split(float x, float& high, float& low) {
    high = to_tf32(x);
    low = to_tf32(x - high);
}

__device__ __forceinline__ unsigned own_query(int q) { return threadIdx.x / 32 * 32 + 8 * q + threadIdx.x % 32 / 4; }

__device__ __forceinline__ unsigned own_source(int s) { return 8 * (s / 2) + 2 * (threadIdx.x % 4) + s % 2; }

template <int QUERIES, int SOURCES>
__device__ __forceinline__ void add_products(float (&exponents)[OWN_QUERIES][OWN_SOURCES], const float (&queries)[DEPTH][QUERIES],
                                             const float (&sources)[DEPTH][SOURCES], unsigned depth) {
#pragma unroll 1
    for (unsigned first = 0; first < depth; first += 8) {
        unsigned k = first + threadIdx.x % 4;
        float a_high[2][4], a_low[2][4];
#pragma unroll
        for (int r = 0; r < 8; r++)
            split(queries[k + 4 * (r % 4 / 2)][own_query(r / 4 * 2 + r % 2)], a_high[r / 4][r % 4], a_low[r / 4][r % 4]);
#pragma unroll
        for (int n = 0; n < OWN_SOURCES / 2; n++) {
            float b_high[2], b_low[2];
#pragma unroll
            for (int r = 0; r < 2; r++) split(sources[k + 4 * r][8 * n + threadIdx.x % 32 / 4], b_high[r], b_low[r]);
#pragma unroll
            for (int m = 0; m < 2; m++) {
                float c[4] = {0, 0, 0, 0};
                mma(c, a_low[m], b_high);
                mma(c, a_high[m], b_low);
                mma(c, a_high[m], b_high);
#pragma unroll
                for (int r = 0; r < 4; r++) exponents[2 * m + r / 2][2 * n + r % 2] += c[r];
            }
        }
    }
}
