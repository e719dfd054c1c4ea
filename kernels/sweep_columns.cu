// The sweep for any number of value columns, with one exponential for each pair. A thread keeps a row of
// its query's terms in registers, and adds each column's moment to its partial sums in global memory.

#define TERMS (sizeof(Real) == 4 ? 64 : 32)

extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) sweep(Arguments a) {
    // Some coordinates of the sources, and then some of their values.
    __shared__ __align__(16) Real rows[DEPTH][TERMS];
    unsigned query = query_block(a) * THREADS + threadIdx.x, first = blockIdx.y * a.split_length, end = split_end(a, blockIdx.y);
    bool inside = query < a.query_count;
    Sums sums;
    sums.clear();

    for (unsigned start = first; start < end; start += TERMS) {
        Real terms[TERMS];
#pragma unroll
        for (int s = 0; s < TERMS; s++) terms[s] = entry_or(a.biases, 0, 0, start + s, start + s < end, NEGLIGIBLE);
        for (unsigned axis = 0; axis < a.dim; axis += DEPTH) {
            __syncthreads();
            stage<TERMS>(rows, a.sources, a.source_count, start, end, axis, a.dim, (Real)1);
            __syncthreads();
            for (unsigned k = 0; k < DEPTH && axis + k < a.dim; k++) {
                Real x = (Real)a.scale * entry_or(a.queries, axis + k, a.query_count, query, inside, 0);
#pragma unroll
                for (int s = 0; s < TERMS; s++) terms[s] += x * rows[k][s];
            }
        }

        Real top = terms[0], before = sums.shift, sum = 0;
#pragma unroll
        for (int s = 1; s < TERMS; s++) top = larger(top, terms[s]);
        sums.raise_shift(top);
#pragma unroll
        for (int s = 0; s < TERMS; s++) sum += terms[s] = power_of_two(terms[s] - sums.shift);
        sums.total += sum;

        Real rescale = power_of_two(before - sums.shift);
        for (unsigned column = 0; column < a.columns; column += DEPTH) {
            __syncthreads();
            stage<TERMS>(rows, a.values, a.source_count, start, end, column, a.columns, (Real)1);
            __syncthreads();
            for (unsigned c = 0; inside && c < DEPTH && column + c < a.columns; c++) {
                Real &moment = partial(a, blockIdx.y, 2 + column + c, query), earlier = start > first ? moment : 0, own[2] = {0, 0};
#pragma unroll
                for (int s = 0; s < TERMS; s++) own[s % 2] += terms[s] * rows[c][s];
                moment = earlier * rescale + (own[0] + own[1]);
            }
        }
    }
    sums.store(a, query);
}
