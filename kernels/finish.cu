// What follows a sweep: joining its splits, and drawing from them.

// A query's sum over one split, relative to 2^shift.
__device__ __forceinline__ double split_sum(const Arguments& a, unsigned split, unsigned part,
                                            unsigned query, Real shift) {
    return (double)power_of_two(partial(a, split, 0, query) - shift) * partial(a, split, part, query);
}

// A query's shift over all splits, and its sum relative to that.
__device__ __forceinline__ double whole_sum(const Arguments& a, unsigned query, Real& shift) {
    shift = NEGLIGIBLE;
    for (unsigned split = 0; split < a.splits; split++) shift = larger(shift, partial(a, split, 0, query));
    double total = 0;
    for (unsigned split = 0; split < a.splits; split++) total += split_sum(a, split, 1, query, shift);
    return total;
}

// A thread for each query.
extern "C" __global__ void __launch_bounds__(THREADS) merge(Arguments a) {
    unsigned query = a.first_query + blockIdx.x * THREADS + threadIdx.x;
    if (query >= a.query_count || query >= a.first_query + a.slab) return;
    Real shift;
    double total = whole_sum(a, query, shift), *result = a.results + (Index)query * a.width;
    result[0] = 0.6931471805599453 * shift + log(total);
    for (unsigned column = 0; column < a.columns; column++) {
        double moment = 0;
        for (unsigned split = 0; split < a.splits; split++) moment += split_sum(a, split, 2 + column, query, shift);
        result[1 + column] = moment / total;
    }
}

// A block of one warp for each query. It finds the split in which the running sum passes the
// query's level, and sums that split again, 32 sources at a time, up to the source that does it.
extern "C" __global__ void __launch_bounds__(32) draw(Arguments a) {
    unsigned query = a.first_query + blockIdx.x, lane = threadIdx.x, split = 0;
    Real shift;
    double level = a.inputs[query] * whole_sum(a, query, shift), before = 0, left = 0;
    for (unsigned next = 0; next < a.splits && before <= level; next++) {
        double sum = split_sum(a, next, 1, query, shift);
        if (sum > 0) split = next, left = level - before;
        before += sum;
    }
    // Keeping the last source that has mass covers a level that rounding has pushed past the end.
    unsigned end = split_end(a, split), drawn = split * a.split_length;
    for (unsigned start = drawn; start < end && left >= 0; start += 32) {
        unsigned source = start + lane;
        Real exponent = entry_or(a.biases, 0, 0, source, source < end, NEGLIGIBLE);
        for (unsigned k = 0; k < a.dim; k++)
            exponent += (Real)a.scale * a.queries[(Index)k * a.query_count + query] *
                        entry_or(a.sources, k, a.source_count, source, source < end, 0);
        double term = power_of_two(exponent - shift), earlier = 0, sum = term;
        for (int partner = 1; partner < 32; partner *= 2) {
            double theirs = __shfl_xor_sync(WHOLE_WARP, sum, partner);
            if (lane & partner) earlier += theirs;
            sum += theirs;
        }
        if (term > 0 && earlier <= left) drawn = source;
        left -= sum;
    }
    for (int partner = 1; partner < 32; partner *= 2) {
        unsigned theirs = __shfl_xor_sync(WHOLE_WARP, drawn, partner);
        if (theirs > drawn) drawn = theirs;
    }
    if (lane == 0) a.results[(Index)query * a.width + 1] = drawn;
}
