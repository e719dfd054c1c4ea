//! The estimator of a Hermite class, laid open.

use crate::io::Labelled;
use crate::law::Uncertainty;
use crate::model::Model;
use crate::potential::Potential;
use crate::{Advice, Bridge, Error, Law, Loss, Points, Result};

/// The coefficients of one interval, and all else that it takes to evaluate g.
///
/// With z = W(y − m), `hermite` has g = clip(Σ c_α ψ_α(z)·det W^½) and `log-hermite` has log g = Σ c_α h_α(z), for the
/// orthonormal Hermite functions ψ and the polynomials h that are orthonormal under the standard normal law.
/// `hermite-density` has log ν = Σ c_α h_α(z), up to a constant.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Coefficients {
    /// Each α.
    pub indices: Vec<Vec<usize>>,
    /// Each c_α.
    pub values: Vec<f64>,
    /// Their standard errors, where a convex loss was minimised and the model has its points.
    pub standard_errors: Option<Vec<f64>>,
    /// m.
    pub centre: Vec<f64>,
    /// The rows of W.
    pub whitening: Vec<Vec<f64>>,
    /// What `hermite` clips g to.
    pub envelope: Option<crate::potential::Envelope>,
}

impl Coefficients {
    /// Those of each interval of a model.
    pub fn of(model: &Model) -> Result<Vec<Self>> {
        let part = model.only_part()?;
        let intervals = part.course.bridges().iter().zip(part.findings);
        intervals.map(|(bridge, findings)| Self::of_bridge(bridge, findings.loss)).collect()
    }

    fn of_bridge(bridge: &Bridge, loss: Loss) -> Result<Self> {
        if let Some(Law::Density(density)) = bridge.law() {
            let (interval, (indices, values)) =
                (bridge.interval(), density.terms().into_iter().unzip());
            let uncertainty = || Uncertainty::of(density, interval.brownian(), interval.device);
            let uncertainty = bridge.has_points().then(uncertainty).transpose()?;
            return Ok(Self {
                indices,
                values,
                standard_errors: uncertainty.map(|it| it.of_coefficients()),
                centre: density.centres[1].clone(),
                whitening: density.whitening(),
                envelope: None,
            });
        }
        match bridge.plan().ok().map(|plan| plan.potential().fitted()) {
            Some(Potential::Hermite(it)) => {
                let (dim, log_unit) = (it.basis.centre.len(), it.log_unit);
                let beyond = || {
                    Error::Input(format!(
                        "the coefficients are about exp({log_unit:.0}), which no f64 holds"
                    ))
                };
                let row =
                    |row: usize| (0..dim).map(|k| f64::from(k == row) / it.basis.width).collect();
                Ok(Self {
                    indices: it.basis.indices().as_slice().to_vec(),
                    values: it.true_coefficients().ok_or_else(beyond)?,
                    standard_errors: None,
                    centre: it.basis.centre.clone(),
                    whitening: (0..dim).map(row).collect(),
                    envelope: Some(it.envelope.clone()),
                })
            }
            Some(Potential::LogHermite(it)) => Ok(Self {
                indices: it.basis.indices().as_slice().to_vec(),
                values: it.coefficients.clone(),
                standard_errors: match loss {
                    Loss::Dual => bridge.plan()?.coefficient_errors(&it.basis, &it.coefficients)?,
                    _ => None,
                },
                centre: it.basis.centre.clone(),
                whitening: it.basis.whitening.clone(),
                envelope: None,
            }),
            _ => {
                let advice = Advice::new(format!(
                    "the {} class has no Hermite coefficients",
                    bridge.class()
                ));
                Err(Error::Unclear(advice.pass("potential", "hermite", "when you fit")))
            }
        }
    }

    /// A row for each coefficient. The keys are in a course the time that starts its interval, and the multi-index.
    pub fn table(model: &Model) -> Result<Labelled> {
        let (mut keys, mut values) = (vec![Vec::new(); 2], Vec::new());
        let all = Self::of(model)?;
        let columns = &["coefficient", "standard_error"]
            [..1 + usize::from(all.iter().any(|it| it.standard_errors.is_some()))];
        for (own, time) in all.into_iter().zip(model.course.times()) {
            let spelled = |index: &Vec<usize>| {
                index.iter().map(usize::to_string).collect::<Vec<_>>().join(" ")
            };
            keys[0].extend(own.values.iter().map(|_| time.to_string()));
            keys[1].extend(own.indices.iter().map(spelled));
            let errors =
                own.standard_errors.into_iter().flatten().chain(std::iter::repeat(f64::NAN));
            values.extend(
                own.values
                    .into_iter()
                    .zip(errors)
                    .flat_map(|(value, error)| [value, error].into_iter().take(columns.len())),
            );
        }
        let first = usize::from(!model.is_course);
        Ok(Labelled {
            key_names: ["time", "multi_index"][first..].to_vec(),
            keys: keys.split_off(first),
            columns: columns.iter().map(|&name| name.into()).collect(),
            values: Points::computed(columns.len(), values),
        })
    }
}
