//! Where a fit stands.

use crate::Class;

/// Where a fit stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The class being fitted, or `None` during the fixed point.
    pub class: Option<Class>,
    /// The degree being tried.
    pub degree: Option<usize>,
    /// The iteration within this stage.
    pub iteration: usize,
    /// The marginal error there. For a learned law it is NaN. A mixture's iterations are the candidates tried.
    pub marginal_error: f64,
}

impl Progress {
    pub(super) fn of_learning(class: Class, degree: Option<usize>, iteration: usize) -> Self {
        Self { class: Some(class), degree, iteration, marginal_error: f64::NAN }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.class == Some(Class::Mixture) {
            return write!(formatter, "mixture, candidate {}", self.iteration + 1);
        }
        let stage = self.class.map_or("fixed point".into(), |class| class.to_string());
        let degree = self.degree.map_or(String::new(), |degree| format!(" of degree {degree}"));
        if self.marginal_error.is_nan() {
            return write!(formatter, "{stage}{degree}");
        }
        write!(
            formatter,
            "{stage}{degree}, iteration {}, marginal error {:.1e}",
            self.iteration, self.marginal_error
        )
    }
}
