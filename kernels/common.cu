// What the kernels of a sum share. The host joins this file with one sweep, and defines
//   REAL     float or double
//   DIM      the dimension, for points held in registers
//   COLUMNS  value columns held in registers; 0 for none
// Each sum is  Σ_j 2^(bias_j + scale·query·source_j),  with both clouds in the unit ball.

typedef REAL Real;

// The one argument of each of these kernels. src/kernel/cuda/sweep.rs has its twin.
struct Arguments {
    Real* queries;          // [dim][query_count]
    const Real* sources;    // [dim][source_count]
    const Real* biases;     // [source_count]
    const Real* values;     // [columns][source_count]
    Real* partials;         // [splits][2 + columns][slab]: shift, total, moments
    double* results;        // [query_count][width]: the log of the sum, then means or a draw
    const double* inputs;   // uniform numbers for draws; a centre, or a centre and noise, for a flow
    double* positions;      // [query_count][dim]
    float* bounds;          // [query blocks][tiles], or null; see culling.cu, as for the next two
    const double* cutoffs;  // [query blocks]
    const double* levels;   // [query_count]
    double scale;
    double kept;
    unsigned query_count, source_count, dim, columns, width, splits, split_length;
    // A split is a whole number of tiles. Only every `tile_stride`th tile is summed.
    unsigned tile_length, tiles, tile_stride;
    // One launch takes a slab of the queries, which is a whole number of blocks.
    unsigned slab, first_query, first_block, padding;
};

#define SLOTS (COLUMNS > 0 ? COLUMNS : 1)
// The blocks of a sweep that must fit on a multiprocessor. Left to itself, ptxas spills registers to fit more.
#define LEAST_BLOCKS (sizeof(Real) == 4 ? 3 : 2)
// Coordinates in shared memory at a time.
#define DEPTH 16
// Stands for log 0, yet is safe to subtract from itself.
#define NEGLIGIBLE ((Real)(sizeof(Real) == 4 ? -1e30 : -1e300))

#ifdef __CUDA_ARCH__
// One instruction. exp2f would add a branch for results that are too small to count.
__device__ __forceinline__ float power_of_two(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}
#endif

__device__ __forceinline__ double power_of_two(double x) { return exp2(x); }

// Entry (row, column) of a matrix with `length` columns, or `otherwise` if that is not `inside`.
__device__ __forceinline__ Real entry_or(const Real* matrix, unsigned row, unsigned length,
                                         unsigned column, bool inside, Real otherwise) {
    return inside ? matrix[(Index)row * length + column] : otherwise;
}

// Where a query's shift (0), total (1) or moments (2 on) over one split are kept.
__device__ __forceinline__ Real& partial(const Arguments& a, unsigned split, unsigned part,
                                         unsigned query) {
    return a.partials[((Index)split * (2 + a.columns) + part) * a.slab + (query - a.first_query)];
}

__device__ __forceinline__ unsigned query_block(const Arguments& a) { return a.first_block + blockIdx.x; }

// The end of a split's sources.
__device__ __forceinline__ unsigned split_end(const Arguments& a, unsigned split) {
    unsigned end = (split + 1) * a.split_length;
    return end < a.source_count ? end : a.source_count;
}

// Copies coordinates first_axis.. of points first.. of a cloud, with zeros past its edges.
template <int POINTS, int PITCH>
__device__ __forceinline__ void stage(Real (&tile)[DEPTH][PITCH], const Real* cloud, unsigned count,
                                      unsigned first, unsigned end, unsigned first_axis, unsigned dim,
                                      Real scale) {
#pragma unroll 4
    for (unsigned at = threadIdx.x; at < DEPTH * POINTS; at += THREADS) {
        unsigned axis = first_axis + at / POINTS, point = first + at % POINTS;
        tile[at / POINTS][at % POINTS] = scale * entry_or(cloud, axis, count, point, axis < dim && point < end, 0);
    }
}

// Walks over the tiles of the block's split that its queries need, and renews their bounds.
struct Tiles {
    unsigned index, start, end;

    __device__ __forceinline__ static bool are_bounded(const Arguments& a) { return COLUMNS == 0 && a.bounds; }

    // What a query's exponents are measured against.
    __device__ __forceinline__ static Real level(const Arguments& a, unsigned query) {
        return are_bounded(a) && query < a.query_count ? (Real)a.levels[query] : -NEGLIGIBLE;
    }

    __device__ __forceinline__ Tiles(const Arguments& a) { index = blockIdx.y * (a.split_length / a.tile_length) - 1; }

    __device__ __forceinline__ float& bound(const Arguments& a) const { return a.bounds[(Index)query_block(a) * a.tiles + index]; }

    __device__ __forceinline__ bool next(const Arguments& a) {
        unsigned last = split_end(a, blockIdx.y);
        while ((start = ++index * a.tile_length) < last) {
            end = last - start < a.tile_length ? last : start + a.tile_length;
            if (are_bounded(a) ? !(bound(a) < a.cutoffs[query_block(a)]) : index % a.tile_stride == 0) return true;
        }
        return false;
    }

    // Given the thread's highest exponent in the tile, above its query's level.
    __device__ __forceinline__ void record(const Arguments& a, Real highest) const {
        if (!are_bounded(a)) return;
        highest = block_max(highest);
        if (threadIdx.x == 0) bound(a) = rounded_up(highest);
    }
};

// One query's running sums, which are all relative to 2^shift.
struct Sums {
    Real shift, total, moments[SLOTS];

    __device__ __forceinline__ void clear() {
        shift = NEGLIGIBLE;
        total = 0;
#pragma unroll
        for (int c = 0; c < SLOTS; c++) moments[c] = 0;
    }

    __device__ __forceinline__ void raise_shift(Real top) {
        top = larger(top, shift);
        Real rescale = power_of_two(shift - top);
        shift = top;
        total *= rescale;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) moments[c] *= rescale;
    }

    // Adds a group of terms, whose rows of values start at `values`. One rescaling serves them all.
    // Returns their highest exponent.
    template <int GROUP>
    __device__ __forceinline__ Real add(const Real (&exponents)[GROUP], const Real (*values)[SLOTS]) {
        Real top = exponents[0], sum = 0;
#pragma unroll
        for (int g = 1; g < GROUP; g++) top = larger(top, exponents[g]);
        raise_shift(top);
#pragma unroll
        for (int g = 0; g < GROUP; g++) {
            Real term = power_of_two(exponents[g] - shift);
            sum += term;
#pragma unroll
            for (int c = 0; c < COLUMNS; c++) moments[c] += term * values[g][c];
        }
        total += sum;
        return top;
    }

    // The block's split is blockIdx.y.
    __device__ __forceinline__ void store(const Arguments& a, unsigned query) const {
        if (query >= a.query_count) return;
        partial(a, blockIdx.y, 0, query) = shift;
        partial(a, blockIdx.y, 1, query) = total;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (c < a.columns) partial(a, blockIdx.y, 2 + c, query) = moments[c];
    }
};

__device__ __forceinline__ void load_values(const Arguments& a, unsigned source, bool inside,
                                            Real (&row)[SLOTS]) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) row[c] = entry_or(a.values, c, a.source_count, source, inside && c < a.columns, 0);
}
