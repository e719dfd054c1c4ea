// The sweep in any dimension, as a tiled matrix product. The block's threads form 16 rows of 8.
// Each takes OWN queries by OWN sources of a tile, and the threads of a row join their sums at the end.

#if DIM == 0

#define OWN (sizeof(Real) == 4 ? 8 : 4)
#define ROW 8
#define TILE_QUERIES (THREADS / ROW * OWN)
#define TILE_SOURCES (ROW * OWN)
// Coordinates in shared memory at a time.
#define DEPTH 16

// Copies coordinates first_axis.. of points first.. of a cloud, with zeros past its edges.
template <int POINTS>
__device__ __forceinline__ void stage(Real (&tile)[DEPTH][POINTS], const Real* cloud, unsigned count,
                                      unsigned first, unsigned end, unsigned first_axis, unsigned dim,
                                      Real scale) {
#pragma unroll 4
    for (unsigned at = threadIdx.x; at < DEPTH * POINTS; at += THREADS) {
        unsigned axis = first_axis + at / POINTS, point = first + at % POINTS;
        tile[at / POINTS][at % POINTS] = scale * entry_or(cloud, axis, count, point, axis < dim && point < end, 0);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) sweep(Arguments a) {
    __shared__ __align__(16) Real queries[DEPTH][TILE_QUERIES];
    __shared__ __align__(16) Real sources[DEPTH][TILE_SOURCES];
    __shared__ __align__(16) Real values[TILE_SOURCES][SLOTS];
    unsigned own_queries = threadIdx.x / ROW * OWN, own_sources = threadIdx.x % ROW * OWN;
    unsigned first_query = blockIdx.x * TILE_QUERIES, end = split_end(a, blockIdx.y);

    Sums sums[OWN];
#pragma unroll
    for (int q = 0; q < OWN; q++) sums[q].clear();

    for (unsigned start = blockIdx.y * a.split_length; start < end; start += TILE_SOURCES) {
        Real exponents[OWN][OWN];
#pragma unroll
        for (int g = 0; g < OWN; g++) {
            unsigned source = start + own_sources + g;
            Real bias = entry_or(a.biases, 0, 0, source, source < end, NEGLIGIBLE);
#pragma unroll
            for (int q = 0; q < OWN; q++) exponents[q][g] = bias;
        }
        for (unsigned axis = 0; axis < a.dim; axis += DEPTH) {
            __syncthreads();
            stage(queries, a.queries, a.query_count, first_query, a.query_count, axis, a.dim, (Real)a.scale);
            stage(sources, a.sources, a.source_count, start, end, axis, a.dim, (Real)1);
            if (axis == 0 && threadIdx.x < TILE_SOURCES)
                load_values(a, start + threadIdx.x, start + threadIdx.x < end, values[threadIdx.x]);
            __syncthreads();
            unsigned depth = a.dim - axis < DEPTH ? a.dim - axis : DEPTH;
#pragma unroll 2
            for (unsigned k = 0; k < depth; k++) {
#pragma unroll
                for (int q = 0; q < OWN; q++) {
#pragma unroll
                    for (int g = 0; g < OWN; g++)
                        exponents[q][g] += queries[k][own_queries + q] * sources[k][own_sources + g];
                }
            }
        }
#pragma unroll
        for (int q = 0; q < OWN; q++) sums[q].add(exponents[q], values + own_sources);
    }

#pragma unroll
    for (int q = 0; q < OWN; q++) {
#pragma unroll
        for (int partner = 1; partner < ROW; partner *= 2) {
            sums[q].raise_shift(__shfl_xor_sync(WHOLE_WARP, sums[q].shift, partner));
            sums[q].total += __shfl_xor_sync(WHOLE_WARP, sums[q].total, partner);
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                sums[q].moments[c] += __shfl_xor_sync(WHOLE_WARP, sums[q].moments[c], partner);
        }
        if (own_sources == 0) sums[q].store(a, first_query + own_queries + q);
    }
}

#endif
