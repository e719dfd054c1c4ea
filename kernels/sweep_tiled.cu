// The sweep in any dimension, as a tiled matrix product: that of product_plain.cu or product_tensor.cu.
// Each thread takes some queries by some sources, and the threads of a row join their sums at the end.

#define BLOCK_QUERIES (THREADS / ROW * OWN_QUERIES)
#define STEP (ROW * OWN_SOURCES)

extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) sweep(Arguments a) {
    __shared__ __align__(16) Real queries[DEPTH][BLOCK_QUERIES + PADDING];
    __shared__ __align__(16) Real sources[DEPTH][STEP + PADDING];
    __shared__ __align__(16) Real values[STEP][SLOTS];
    unsigned first_query = query_block(a) * BLOCK_QUERIES;

    Sums sums[OWN_QUERIES];
    Real levels[OWN_QUERIES];
#pragma unroll
    for (int q = 0; q < OWN_QUERIES; q++) {
        sums[q].clear();
        levels[q] = Tiles::level(a, first_query + own_query(q));
    }

    for (Tiles tiles(a); tiles.next(a);) {
        Real highest = NEGLIGIBLE;
        for (unsigned start = tiles.start, end = tiles.end; start < end; start += STEP) {
            Real exponents[OWN_QUERIES][OWN_SOURCES];
#pragma unroll
            for (int s = 0; s < OWN_SOURCES; s++) {
                unsigned source = start + own_source(s);
                Real bias = entry_or(a.biases, 0, 0, source, source < end, NEGLIGIBLE);
#pragma unroll
                for (int q = 0; q < OWN_QUERIES; q++) exponents[q][s] = bias;
            }
            for (unsigned axis = 0; axis < a.dim; axis += DEPTH) {
                __syncthreads();
                stage<BLOCK_QUERIES>(queries, a.queries, a.query_count, first_query, a.query_count, axis, a.dim, (Real)a.scale);
                stage<STEP>(sources, a.sources, a.source_count, start, end, axis, a.dim, (Real)1);
                if (axis == 0 && threadIdx.x < STEP)
                    load_values(a, start + threadIdx.x, start + threadIdx.x < end, values[threadIdx.x]);
                __syncthreads();
                add_products(exponents, queries, sources, a.dim - axis < DEPTH ? a.dim - axis : DEPTH);
            }
#pragma unroll
            for (int q = 0; q < OWN_QUERIES; q++)
                highest = larger(highest, sums[q].add(exponents[q], values + own_source(0)) - levels[q]);
        }
        tiles.record(a, highest);
    }

#pragma unroll
    for (int q = 0; q < OWN_QUERIES; q++) {
#pragma unroll
        for (int partner = 1; partner < ROW; partner *= 2) {
            sums[q].raise_shift(__shfl_xor_sync(WHOLE_WARP, sums[q].shift, partner));
            sums[q].total += __shfl_xor_sync(WHOLE_WARP, sums[q].total, partner);
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                sums[q].moments[c] += __shfl_xor_sync(WHOLE_WARP, sums[q].moments[c], partner);
        }
        if (threadIdx.x % ROW == 0) sums[q].store(a, first_query + own_query(q));
    }
}
