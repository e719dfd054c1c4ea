// Euler steps that keep their points on the device. Both kernels have a thread for each query.

// query = scale·(position − centre).
extern "C" __global__ void __launch_bounds__(THREADS) place(Arguments a) {
    unsigned query = blockIdx.x * THREADS + threadIdx.x;
    if (query >= a.query_count) return;
    for (unsigned k = 0; k < a.dim; k++)
        a.queries[(Index)k * a.query_count + query] =
            (Real)(a.scale * (a.positions[(Index)query * a.dim + k] - a.inputs[k]));
}

// position = end + kept·(position − end) + noise, where end = centre + scale·mean.
extern "C" __global__ void __launch_bounds__(THREADS) advance(Arguments a) {
    unsigned query = blockIdx.x * THREADS + threadIdx.x;
    if (query >= a.query_count) return;
    for (unsigned k = 0; k < a.dim; k++) {
        Index at = (Index)query * a.dim + k;
        double end = a.inputs[k] + a.scale * a.results[(Index)query * a.width + 1 + k];
        a.positions[at] = end + a.kept * (a.positions[at] - end) + a.inputs[a.dim + at];
    }
}
