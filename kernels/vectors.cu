// Vectors of doubles that stay on the device, and their way into and out of a sum.
//
// A kernel that reduces leaves a tally for each of its blocks. The next kernel joins those itself.

#define MAX_TERMS 17
#define MAX_BLOCKS 512
#define LOG2_E 1.4426950408889634
#define LOWEST -1.7e308
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define EACH(j, count) for (Index j = blockIdx.x * THREADS + threadIdx.x; j < count; j += gridDim.x * THREADS)

// Σ factor·vector. This and `Pairs` have their twins in src/kernel/cuda/workspace.rs.
struct Terms {
    const double* vectors[MAX_TERMS];
    double factors[MAX_TERMS];
    Index count;
};

struct Pairs {
    const double* vectors[2 * MAX_TERMS][2];
};

struct Tally {
    double sum, max;
};

__device__ __forceinline__ double entry(const Terms& terms, Index j) {
    double sum = 0;
    for (Index k = 0; k < terms.count; k++) sum += terms.factors[k] * terms.vectors[k][j];
    return sum;
}

// `tallies` is [slots][MAX_BLOCKS].
__device__ __forceinline__ void leave(Tally* tallies, unsigned slot, double sum, double max) {
    Tally tally = {block_sum(sum), block_max(max)};
    if (threadIdx.x == 0) tallies[slot * MAX_BLOCKS + blockIdx.x] = tally;
}

__device__ __forceinline__ Tally joined(const Tally* tallies, unsigned slot, Index blocks) {
    double sum = 0, max = LOWEST;
    for (unsigned block = threadIdx.x; block < blocks; block += THREADS) {
        Tally tally = tallies[slot * MAX_BLOCKS + block];
        sum += tally.sum;
        max = larger(max, tally.max);
    }
    return {block_sum(sum), block_max(max)};
}

// A block for each slot.
KERNEL conclude(const Tally* tallies, Index blocks, Tally* results) {
    Tally tally = joined(tallies, blockIdx.x, blocks);
    if (threadIdx.x == 0) results[blockIdx.x] = tally;
}

// It tallies the largest entry.
KERNEL combine(Terms terms, double* out, Index count, Tally* tallies) {
    double max = LOWEST;
    EACH(j, count) max = larger(max, out[j] = entry(terms, j));
    leave(tallies, 0, 0, max);
}

// Each pair's product, and the largest magnitude in its second vector. The pair is blockIdx.y.
KERNEL products(Pairs pairs, Index count, Tally* tallies) {
    const double *left = pairs.vectors[blockIdx.y][0], *right = pairs.vectors[blockIdx.y][1];
    double sum = 0, max = 0;
    EACH(j, count) sum += left[j] * right[j], max = larger(max, fabs(right[j]));
    leave(tallies, blockIdx.y, sum, max);
}

// After `combine`, these two take log Σ exp(x) from x.
KERNEL sum_exponentials(const double* x, Index count, Tally* tallies) {
    double top = joined(tallies, 0, gridDim.x).max, sum = 0;
    EACH(j, count) sum += exp(x[j] - top);
    leave(tallies, 1, sum, top);
}

KERNEL normalise(double* x, Index count, const Tally* tallies) {
    Tally total = joined(tallies, 1, gridDim.x);
    EACH(j, count) x[j] -= total.max + log(total.sum);
}

// out = factor·matrix·x, for a square matrix, with a block for each row.
KERNEL multiply(const double* matrix, const double* x, double factor, double* out) {
    double sum = 0;
    for (Index column = threadIdx.x; column < gridDim.x; column += THREADS) sum += matrix[(Index)blockIdx.x * gridDim.x + column] * x[column];
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = factor * sum;
}

__device__ __forceinline__ void put(void* out, Index at, double value, Index is_single) {
    if (is_single) ((float*)out)[at] = (float)value;
    else ((double*)out)[at] = value;
}

// An `order` lists the rows as a sum sees them. Null leaves them as they are.
__device__ __forceinline__ Index row_at(const unsigned* order, Index place) { return order ? order[place] : place; }

// The first `columns` of rows of `width`, a column at a time, so that neighbouring threads read neighbours.
KERNEL transpose(const double* rows, Index width, const unsigned* order, void* out, Index columns, Index count, Index is_single) {
    EACH(j, count) for (Index k = 0; k < columns; k++) put(out, k * count + j, rows[row_at(order, j) * width + k], is_single);
}

// After `combine`: a sweep's biases, which are at most zero, and the `top` that they leave out.
KERNEL to_biases(const double* x, const unsigned* order, void* biases, Index count, Index is_single, const Tally* tallies, double* top) {
    double max = joined(tallies, 0, gridDim.x).max;
    EACH(j, count) put(biases, j, larger((x[row_at(order, j)] - max) * LOG2_E, is_single ? -1e30 : -1e300), is_single);
    if (blockIdx.x == 0 && threadIdx.x == 0) *top = max;
}

// Adds to a sweep's log-sums what it left out.
KERNEL restore(const double* results, const unsigned* order, const double* top, const double* offsets, double variance,
               double constant, double* out, Index count) {
    EACH(j, count) out[row_at(order, j)] = results[j] + (*top - offsets[row_at(order, j)] / variance) + constant;
}
