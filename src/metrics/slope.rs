use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The exponent r in mean error ∝ sizeʳ, estimated from repeated draws at several sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slope {
    /// The least-squares slope of log(mean error) against log(size).
    pub estimate: f64,
    /// Its standard error, from the spread of the draws by the delta method.
    pub standard_error: f64,
    /// Welch and Satterthwaite's degrees of freedom.
    freedom: f64,
}

impl Slope {
    /// The slope through (size, errors) pairs. It needs two sizes, with two draws at each.
    pub fn of_means(draws: &[(f64, Vec<f64>)]) -> Self {
        let centre = draws.iter().map(|(size, _)| size.ln()).mean();
        let spread: f64 = draws.iter().map(|(size, _)| (size.ln() - centre).powi(2)).sum();
        let (mut estimate, mut variance, mut variance_of_variance) = (0.0, 0.0, 0.0);
        for (size, errors) in draws {
            let (leverage, mean, count) =
                ((size.ln() - centre) / spread, errors.mean(), errors.len() as f64);
            let share = (leverage / mean).powi(2) * errors.variance() / count;
            estimate += leverage * mean.ln();
            variance += share;
            variance_of_variance += share * share / (count - 1.0);
        }
        Self {
            estimate,
            standard_error: variance.sqrt(),
            freedom: variance * variance / variance_of_variance,
        }
    }

    /// The two-sided interval at a `confidence` between 0 and 1.
    pub fn interval(&self, confidence: f64) -> (f64, f64) {
        let quantile = StudentsT::new(0.0, 1.0, self.freedom)
            .map_or(0.0, |law| law.inverse_cdf(0.5 + confidence / 2.0));
        (
            self.estimate - quantile * self.standard_error,
            self.estimate + quantile * self.standard_error,
        )
    }
}

impl std::fmt::Display for Slope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.2} ± {:.2}", self.estimate, self.interval(0.95).1 - self.estimate)
    }
}

#[cfg(test)]
mod tests {
    use super::Slope;
    use crate::synthetic::normal;

    #[test]
    fn the_interval_covers_a_known_rate_as_often_as_it_says() {
        let covers = |trial: &u64| {
            let draws = |k: u64| {
                let (size, noise) = (4f64.powi(k as i32), normal(100, 1, 10 * trial + k).unwrap());
                (size, noise.values().iter().map(|z| z * z / size.powf(0.7)).collect())
            };
            let (low, high) = Slope::of_means(&(0..4).map(draws).collect::<Vec<_>>()).interval(0.9);
            (low..high).contains(&-0.7)
        };
        assert!((870..930).contains(&(0..1000).filter(covers).count()));
    }
}
