// Which tiles a sweep may leave out, judged by the sweep before it. All logs here are to the base 2.
//
// For each block of queries and tile of sources, a bound lies above every exponent less its query's level.
// With the last log-sums as levels, it bounds the terms' shares. If the biases then change by Δ, a term
// grows by at most the largest Δ of its tile. The tiles with a bound above 1/2M held half of each sum, so
// each sum has grown by at least the least Δ of those, less one. A sweep measures anew the bounds of the
// tiles that it keeps, and the others keep rising by their Δ until they are needed.

struct Range {
    double low, high;
};

// The range of Δ, with a block for each tile. `known` holds the biases of the sweep before.
KERNEL drift(const double* x, const unsigned* order, const double* top, double* known, Range* changes, Index tile_length,
             Index count, Index is_first) {
    double fall = LOWEST, rise = LOWEST;
    for (Index j = blockIdx.x * tile_length + threadIdx.x; j < count && j < (blockIdx.x + 1) * tile_length; j += THREADS) {
        double bias = (x[row_at(order, j)] - *top) * LOG2_E, change = is_first ? 0 : bias - known[j];
        known[j] = bias;
        fall = larger(fall, -change);
        rise = larger(rise, change);
    }
    Range range = {-block_max(fall), block_max(rise)};
    if (threadIdx.x == 0) changes[blockIdx.x] = range;
}

// A block for each block of queries. It takes the last `results` as levels, moves the bounds to suit
// those and the new biases, and sets the cutoff below which a tile's shares are `negligible`.
KERNEL cull(const double* results, double* levels, Index block_queries, Index count, float* bounds, const Range* changes,
            Index tiles, double* cutoffs, double important, double negligible, Index is_first) {
    double fall = LOWEST;
    for (Index i = blockIdx.x * block_queries + threadIdx.x; i < count && i < (blockIdx.x + 1) * block_queries; i += THREADS) {
        double level = results[i] * LOG2_E;
        fall = larger(fall, is_first ? 0 : levels[i] - level);
        levels[i] = level;
    }
    fall = block_max(fall);
    double loss = LOWEST;
    bounds += blockIdx.x * tiles;
    for (Index tile = threadIdx.x; tile < tiles; tile += THREADS) {
        double bound = is_first ? 0 : bounds[tile] + fall;
        if (bound >= important) loss = larger(loss, -changes[tile].low);
        bounds[tile] = rounded_up(bound + changes[tile].high);
    }
    loss = block_max(loss);
    if (threadIdx.x == 0) cutoffs[blockIdx.x] = negligible - loss - 1;
}
