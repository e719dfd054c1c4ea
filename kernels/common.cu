// What all kernels share. The host joins the files of this directory, and defines
//   REAL     float or double
//   DIM      the dimension, for points held in registers; 0 for the tiled product
//   COLUMNS  value columns per block; 0 for none
// Each sum is  Σ_j 2^(bias_j + scale·query·source_j),  with both clouds in the unit ball.

typedef REAL Real;
typedef unsigned long long Index;

// The one argument of every kernel. src/kernel/cuda/launch.rs has its twin.
struct Arguments {
    Real* queries;          // [dim][query_count]
    const Real* sources;    // [dim][source_count]
    const Real* biases;     // [source_count]
    const Real* values;     // [columns][source_count]
    Real* partials;         // [splits][2 + columns][query_count]: shift, total, moments
    double* results;        // [query_count][width]: the log of the sum, then means or a draw
    const double* inputs;   // levels for draws; a centre, or a centre and noise, for a flow
    double* positions;      // [query_count][dim]
    double scale;
    double kept;
    unsigned query_count, source_count, dim, columns, width, splits, split_length, padding;
};

#define THREADS 128
#define WHOLE_WARP 0xffffffffu
#define SLOTS (COLUMNS > 0 ? COLUMNS : 1)
// Stands for log 0, yet is safe to subtract from itself.
#define NEGLIGIBLE ((Real)(sizeof(Real) == 4 ? -1e30 : -1e300))

__device__ __forceinline__ float power_of_two(float x) {
#ifdef __CUDA_ARCH__
    // One instruction. exp2f would add a branch for results that are too small to count.
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
#else
    return exp2f(x);
#endif
}

__device__ __forceinline__ double power_of_two(double x) { return exp2(x); }

__device__ __forceinline__ float larger(float a, float b) { return fmaxf(a, b); }

__device__ __forceinline__ double larger(double a, double b) { return fmax(a, b); }

// Entry (row, column) of a matrix with `length` columns, or `otherwise` if that is not `inside`.
__device__ __forceinline__ Real entry_or(const Real* matrix, unsigned row, unsigned length,
                                         unsigned column, bool inside, Real otherwise) {
    return inside ? matrix[(Index)row * length + column] : otherwise;
}

// Where a query's shift (0), total (1) or moments (2 on) over one split are kept.
__device__ __forceinline__ Real& partial(const Arguments& a, unsigned split, unsigned part,
                                         unsigned query) {
    return a.partials[((Index)split * (2 + a.columns) + part) * a.query_count + query];
}

// The end of a split's sources.
__device__ __forceinline__ unsigned split_end(const Arguments& a, unsigned split) {
    unsigned end = (split + 1) * a.split_length;
    return end < a.source_count ? end : a.source_count;
}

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
    template <int GROUP>
    __device__ __forceinline__ void add(const Real (&exponents)[GROUP], const Real (*values)[SLOTS]) {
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
    }

    // The block's split is blockIdx.y, and its group of columns blockIdx.z.
    __device__ __forceinline__ void store(const Arguments& a, unsigned query) const {
        if (query >= a.query_count) return;
        if (blockIdx.z == 0) {
            partial(a, blockIdx.y, 0, query) = shift;
            partial(a, blockIdx.y, 1, query) = total;
        }
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            unsigned column = blockIdx.z * COLUMNS + c;
            if (column < a.columns) partial(a, blockIdx.y, 2 + column, query) = moments[c];
        }
    }
};

// Copies a source's values for this block's group of columns.
__device__ __forceinline__ void load_values(const Arguments& a, unsigned source, bool inside,
                                            Real (&row)[SLOTS]) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        unsigned column = blockIdx.z * COLUMNS + c;
        row[c] = entry_or(a.values, column, a.source_count, source, inside && column < a.columns, 0);
    }
}
