// The sweep in low dimension: each thread keeps its queries in registers, and the block shares
// tiles of sources. A block covers THREADS·OWN queries and one split of the sources.

#define OWN (sizeof(Real) == 4 ? 4 : 2)
#define GROUP (sizeof(Real) == 4 && DIM <= 3 && COLUMNS == 0 ? 16 : sizeof(Real) == 4 ? 8 : 4)
// A source's coordinates and bias, padded so that they load as whole vectors.
#define STRIDE (DIM == 1 ? 2 : (DIM + 4) / 4 * 4)

extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) sweep(Arguments a) {
    __shared__ __align__(16) Real tile[THREADS][STRIDE];
    __shared__ __align__(16) Real values[THREADS][SLOTS];
    unsigned first_query = query_block(a) * THREADS * OWN + threadIdx.x;

    Real queries[OWN][DIM], levels[OWN];
    Sums sums[OWN];
#pragma unroll
    for (int q = 0; q < OWN; q++) {
        unsigned query = first_query + q * THREADS;
        sums[q].clear();
        levels[q] = Tiles::level(a, query);
#pragma unroll
        for (int k = 0; k < DIM; k++)
            queries[q][k] = (Real)a.scale * entry_or(a.queries, k, a.query_count, query, query < a.query_count, 0);
    }

    for (Tiles tiles(a); tiles.next(a);) {
        Real highest = NEGLIGIBLE;
        for (unsigned start = tiles.start, end = tiles.end; start < end; start += THREADS) {
            unsigned source = start + threadIdx.x;
#pragma unroll
            for (int k = 0; k < DIM; k++)
                tile[threadIdx.x][k] = entry_or(a.sources, k, a.source_count, source, source < end, 0);
            tile[threadIdx.x][DIM] = entry_or(a.biases, 0, 0, source, source < end, NEGLIGIBLE);
            load_values(a, source, source < end, values[threadIdx.x]);
            __syncthreads();

#pragma unroll 1
            for (int first = 0; first < THREADS; first += GROUP) {
#pragma unroll
                for (int q = 0; q < OWN; q++) {
                    Real exponents[GROUP];
#pragma unroll
                    for (int g = 0; g < GROUP; g++) {
                        exponents[g] = tile[first + g][DIM];
#pragma unroll
                        for (int k = 0; k < DIM; k++) exponents[g] += queries[q][k] * tile[first + g][k];
                    }
                    highest = larger(highest, sums[q].add(exponents, values + first) - levels[q]);
                }
            }
            __syncthreads();
        }
        tiles.record(a, highest);
    }
#pragma unroll
    for (int q = 0; q < OWN; q++) sums[q].store(a, first_query + q * THREADS);
}
