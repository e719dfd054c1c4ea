// A tile's product by fused multiply-adds. The block's threads form 16 rows of 8.

#define OWN_QUERIES (sizeof(Real) == 4 ? 8 : 4)
#define OWN_SOURCES OWN_QUERIES
// The threads that share their queries.
#define ROW 8
#define PADDING 0

__device__ __forceinline__ unsigned own_query(int q) { return threadIdx.x / ROW * OWN_QUERIES + q; }

__device__ __forceinline__ unsigned own_source(int s) { return threadIdx.x % ROW * OWN_SOURCES + s; }

template <int QUERIES, int SOURCES>
__device__ __forceinline__ void add_products(Real (&exponents)[OWN_QUERIES][OWN_SOURCES], const Real (&queries)[DEPTH][QUERIES],
                                             const Real (&sources)[DEPTH][SOURCES], unsigned depth) {
#pragma unroll 2
    for (unsigned k = 0; k < depth; k++) {
#pragma unroll
        for (int q = 0; q < OWN_QUERIES; q++) {
#pragma unroll
            for (int s = 0; s < OWN_SOURCES; s++) exponents[q][s] += queries[k][own_query(q)] * sources[k][own_source(s)];
        }
    }
}
