//! An [`ExactBridge`] in any dimension, as a reader describes it.

use super::ExactBridge;
use crate::error::{check_count, check_range};
use crate::{Error, Result};

/// A normal ν₀ is cut off this many deviations out, since the theory needs a bounded source.
const REACH: f64 = 6.0;

/// The dimension, ε, the source and the end law. The default is strongly coupled.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// d.
    pub dimension: usize,
    /// ε, which is T too.
    pub epsilon: f64,
    /// The source's potential ν₀ is constant on this interval of each axis. The source itself is ν₀D.
    pub source_box: [f64; 2],
    /// If this is given, ν₀ is normal with this variance instead.
    pub source_variance: Option<f64>,
    /// The end law ν_T is a mixture of normal laws with these means, which are cut or filled with zeros to d.
    pub end_means: Vec<Vec<f64>>,
    /// Their weights: equal, if there are none.
    pub end_weights: Vec<f64>,
    /// Their variance.
    pub end_variance: f64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            dimension: 2,
            epsilon: 0.25,
            source_box: [-0.9, 1.1],
            source_variance: None,
            end_means: vec![vec![-0.7, 0.5], vec![0.7, -0.4]],
            end_weights: Vec::new(),
            end_variance: 0.3,
        }
    }
}

impl Recipe {
    /// The bridge.
    ///
    /// # Errors
    /// If a setting is out of its range, or the end law lies too far from the source for an `f64`.
    pub fn bridge(&self) -> Result<ExactBridge> {
        let positive = |name, value| check_range(name, value, 1e-12..=1e12);
        let (dim, count) = (check_count("dimension", self.dimension, 1000)?, self.end_means.len());
        let weights =
            if self.end_weights.is_empty() { &vec![1.0; count] } else { &self.end_weights };
        if count == 0 || weights.len() != count {
            return Err(Error::setting(
                "end-means",
                format!(
                    "there are {count}, with {} weights; give at least one, and a weight for each",
                    weights.len()
                ),
            ));
        }
        let component = |(mean, &weight): (&Vec<f64>, &f64)| {
            let on_axis = |k: usize| {
                check_range("end-means", mean.get(k).copied().unwrap_or(0.0), -1e12..=1e12)
            };
            Ok((
                positive("end-weights", weight)? / weights.iter().sum::<f64>(),
                (0..dim).map(on_axis).collect::<Result<_>>()?,
            ))
        };
        let (side, precision) = match (self.source_variance, self.source_box) {
            (Some(variance), _) => {
                let reach = REACH * positive("source-variance", variance)?.sqrt();
                ((-reach, reach), variance.recip())
            }
            (None, [low, high]) if -1e12 <= low && low < high && high <= 1e12 => ((low, high), 0.0),
            _ => {
                return Err(Error::setting(
                    "source-box",
                    "needs two numbers within ±10¹², the lower first",
                ));
            }
        };
        let bridge = ExactBridge {
            horizon: positive("epsilon", self.epsilon)?,
            variance: positive("end-variance", self.end_variance)?,
            components: self.end_means.iter().zip(weights).map(component).collect::<Result<_>>()?,
            sides: vec![side; dim],
            precision,
        };
        match bridge.can_be_sampled() {
            true => Ok(bridge),
            false => {
                Err(Error::setting("end-means", "lie too far from the source, for so little noise"))
            }
        }
    }
}
