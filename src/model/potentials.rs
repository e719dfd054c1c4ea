//! Each class of potential as tensors.

use super::container::Tensors;
use crate::fit::{MAX_COEFFICIENTS, MAX_DEGREE};
use crate::hermite::{FunctionBasis, PolynomialBasis, basis_size};
use crate::io::Reading;
use crate::potential::{
    Envelope, HermitePotential, LogHermitePotential, MlpPotential, Network, Potential,
    SinkhornPotential,
};
use crate::solver::GaussianGuess;
use crate::{Class, Problem, Report};

pub(super) fn store(tensors: &mut Tensors, prefix: &str, potential: &Potential) {
    let name = |part: &str| format!("{prefix}.{part}");
    match potential {
        Potential::Guarded(fitted, guard) => {
            store(tensors, prefix, fitted);
            tensors.put_vector(name("guard"), &guard.log_weights);
        }
        Potential::Hermite(HermitePotential { basis, coefficients, log_unit, envelope }) => {
            tensors.put_vector(name("coefficients"), coefficients);
            tensors.put_vector(name("centre"), &basis.centre);
            tensors.put_vector(name("scales"), &[basis.width, *log_unit]);
            tensors.put_vector(name("envelope_centre"), &envelope.centre);
            tensors.put_vector(
                name("envelope"),
                &[envelope.log_floor, envelope.decay, envelope.log_ceiling],
            );
        }
        Potential::LogHermite(LogHermitePotential { basis, coefficients }) => {
            tensors.put_vector(name("coefficients"), coefficients);
            tensors.put_vector(name("centre"), &basis.centre);
            tensors.put(
                name("whitening"),
                &[basis.whitening.len(), basis.centre.len()],
                &basis.whitening.concat(),
            );
        }
        Potential::Mlp(MlpPotential { network, parameters, base, spread, gain, shift, .. }) => {
            tensors.put_vector(name("coefficients"), parameters);
            tensors.put_vector(name("centre"), &base.centre);
            tensors.put_vector(name("slope"), &base.slope);
            tensors.put_vector(name("curvature"), &base.curvature);
            tensors.put_vector(
                name("scales"),
                &[network.width as f64, network.depth as f64, *spread, *gain, *shift],
            );
        }
        Potential::Sinkhorn(potential) => {
            tensors.put_vector(name("log_weights"), &potential.log_weights)
        }
    }
}

pub(super) fn load(
    tensors: &Tensors,
    prefix: &str,
    problem: &Problem,
    report: &Report,
) -> Reading<Potential> {
    let vector = |part: &str, length: usize| tensors.vector(&format!("{prefix}.{part}"), length);
    let (dim, degree) = (problem.dim(), report.degree.unwrap_or(0));
    let coefficients = |axes: usize| match basis_size(axes, degree) {
        size if degree <= MAX_DEGREE && size <= MAX_COEFFICIENTS => vector("coefficients", size),
        _ => Err(format!("its degree {degree} is past the limits").into()),
    };
    let on_source = |part| {
        vector(part, problem.source().points().len())
            .map(|log_weights| SinkhornPotential { log_weights })
    };
    let fitted = match report.potential {
        Class::Hermite => {
            let (scales, envelope) = (vector("scales", 2)?, vector("envelope", 3)?);
            Potential::Hermite(HermitePotential {
                coefficients: coefficients(dim)?,
                basis: FunctionBasis::new(vector("centre", dim)?, scales[0], degree),
                log_unit: scales[1],
                envelope: Envelope {
                    centre: vector("envelope_centre", dim)?,
                    log_floor: envelope[0],
                    decay: envelope[1],
                    log_ceiling: envelope[2],
                },
            })
        }
        Class::LogHermite => {
            let whitening: Vec<Vec<f64>> = match tensors.array(&format!("{prefix}.whitening"))? {
                (values, &[_, columns]) if columns == dim => {
                    values.chunks(dim).map(<[f64]>::to_vec).collect()
                }
                _ => return Err("its whitening does not suit its points".into()),
            };
            Potential::LogHermite(LogHermitePotential {
                coefficients: coefficients(whitening.len())?,
                basis: PolynomialBasis::new(vector("centre", dim)?, whitening, degree),
            })
        }
        Class::Mlp => {
            let scales = vector("scales", 5)?;
            let network = Network {
                dim,
                width: (scales[0] as usize).clamp(1, 1 << 20),
                depth: (scales[1] as usize).min(1 << 10),
            };
            let curvature = vector("curvature", dim * dim).or_else(|_| vector("curvature", 0))?;
            Potential::Mlp(MlpPotential {
                network,
                parameters: vector("coefficients", network.size())?,
                base: GaussianGuess {
                    centre: vector("centre", dim)?,
                    slope: vector("slope", dim)?,
                    curvature,
                },
                epsilon: problem.epsilon(),
                spread: scales[2],
                gain: scales[3],
                shift: scales[4],
            })
        }
        Class::Sinkhorn => Potential::Sinkhorn(on_source("log_weights")?),
        Class::Auto | Class::HermiteDensity | Class::Mixture => {
            return Err("it names no class of potential".into());
        }
    };
    Ok(match tensors.has(&format!("{prefix}.guard")) {
        true => Potential::Guarded(fitted.into(), on_source("guard")?),
        false => fitted,
    })
}
