// The semi-dual's own steps, entry by entry. src/solver/on_host.rs does the same on the CPU.

// From log(fitted/wanted weight): the gradient, and Sinkhorn's step. It tallies, in three slots,
//   the marginal error, and the largest magnitude of a log-ratio;
//   the slope along `direction` if there is one, and the same largest among weights below `light`;
//   the number of weights below `weightless`.
KERNEL assess(Terms log_ratios, const double* log_wanted, const double* direction, double damping, double light, double weightless,
              double* gradient, double* sinkhorn, Index count, Tally* tallies) {
    double error = 0, worst = 0, slope = 0, worst_light = 0, weightless_count = 0;
    EACH(j, count) {
        double log_ratio = entry(log_ratios, j), wanted = exp(log_wanted[j]);
        gradient[j] = -wanted * expm1(log_ratio > 700 ? 700 : log_ratio);
        sinkhorn[j] = damping * log_ratio;
        error += fabs(gradient[j]);
        worst = larger(worst, fabs(log_ratio));
        if (direction) slope += gradient[j] * direction[j];
        if (wanted < light) worst_light = larger(worst_light, fabs(log_ratio));
        weightless_count += wanted < weightless;
    }
    leave(tallies, 0, error, worst);
    leave(tallies, 1, slope, worst_light);
    leave(tallies, 2, weightless_count, 0);
}

// `excess` times the diagonal that turns −∇F into Sinkhorn's step, plus `correction` if there is one.
KERNEL precondition(const double* log_wanted, double weightless, const double* gradient, const double* sinkhorn,
                    const double* excess, const double* correction, double* out, Index count) {
    EACH(j, count) {
        double gain = gradient[j] == 0 || exp(log_wanted[j]) < weightless ? 0 : -sinkhorn[j] / gradient[j];
        out[j] = gain * excess[j] + (correction ? correction[j] : 0);
    }
}

KERNEL move_weightless(const double* log_wanted, double weightless, const double* sinkhorn, double* direction, Index count) {
    EACH(j, count) if (exp(log_wanted[j]) < weightless) direction[j] = sinkhorn[j];
}

// Tallies Σ weight·(exp(softness·change) − 1), or for no softness Σ weight·change.
KERNEL mean_change(const double* log_weights, Terms changes, double softness, Index count, Tally* tallies) {
    double sum = 0;
    EACH(j, count) {
        double change = entry(changes, j);
        sum += exp(log_weights[j]) * (softness > 0 ? expm1(softness * change) : change);
    }
    leave(tallies, 0, sum, 0);
}

// excess/weight, within ±limit.
KERNEL per_weight(const double* excess, const double* weights, double limit, double* out, Index count) {
    EACH(j, count) out[j] = larger(-limit, -larger(-limit, -excess[j] / larger(weights[j], 2.3e-308)));
}
