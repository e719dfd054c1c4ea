//! Learned laws as tensors.

use std::sync::Arc;

use faer::{ColRef, MatRef};
use nalgebra::DMatrix;

use super::container::Tensors;
use crate::cloud::Support;
use crate::io::Reading;
use crate::law::{Component, Factor, HermiteDensity, MAX_DENSITY_DIMENSION, Mixture};
use crate::{Class, Law, Problem};

pub(super) fn store(tensors: &mut Tensors, prefix: &str, law: &Law) -> Reading<()> {
    let (name, (centres, support)) = (|part: &str| format!("{prefix}.{part}"), law.place());
    let dim = centres[0].len();
    tensors.put(name("origins"), &[2, dim], &centres.concat());
    if let Some(Support { centres, radius }) = support {
        tensors.put(name("support_centres"), &[centres.len(), dim], centres.values());
        tensors.put_vector(name("support_radius"), &[*radius]);
    }
    match law {
        Law::Mixture(mixture) => store_components(tensors, prefix, &mixture.components),
        Law::Density(density) => {
            tensors.put(name("frame"), &[dim, dim], density.frame.transpose().as_slice());
            tensors.put_json(
                name("factors"),
                &Vec::from_iter(density.factors.iter().map(|it| &it.series)),
            )?;
        }
    }
    Ok(())
}

/// That of a `class` on the Brownian form of a `problem`.
pub(super) fn load(
    tensors: &Tensors,
    prefix: &str,
    class: Class,
    problem: &Problem,
) -> Reading<Law> {
    let (name, dim, epsilon) =
        (|part: &str| format!("{prefix}.{part}"), problem.dim(), problem.epsilon());
    let origins = tensors.shaped(&name("origins"), &[2, dim])?;
    let centres = [origins[..dim].to_vec(), origins[dim..].to_vec()];
    let support = || -> Reading<Support> {
        Ok(Support {
            centres: tensors.points(&name("support_centres"))?,
            radius: tensors.shaped(&name("support_radius"), &[1])?[0],
        })
    };
    let support = tensors.has(&name("support_radius")).then(support).transpose()?;
    if class != Class::HermiteDensity {
        let components = load_components(tensors, prefix, dim)?;
        return Ok(Law::Mixture(Mixture { epsilon, centres, components, support }.into()));
    }
    let frame = DMatrix::from_row_slice(dim, dim, &tensors.shaped(&name("frame"), &[dim, dim])?);
    let all = tensors.json::<Vec<_>>(&name("factors"))?.into_iter().take(MAX_DENSITY_DIMENSION);
    let factors: Option<Vec<_>> = all.map(|series| Factor::checked(series).map(Arc::new)).collect();
    let is_sound = |factors: &Vec<Arc<Factor>>| {
        let mut axes = Vec::from_iter(factors.iter().flat_map(|it| it.series.axes.clone()));
        axes.sort_unstable();
        axes.into_iter().eq(0..dim) && frame.is_orthogonal(1e-6)
    };
    let factors = factors
        .filter(is_sound)
        .ok_or("its Hermite density needs sound factors, in an orthogonal frame")?;
    Ok(Law::Density(HermiteDensity { epsilon, centres, frame, factors, support }.into()))
}

fn store_components(tensors: &mut Tensors, prefix: &str, components: &[Component]) {
    let name = |part: &str| format!("{prefix}.{part}");
    let (count, dim) = (components.len(), components[0].centre.nrows());
    let all =
        |part: fn(&Component) -> Vec<f64>| components.iter().flat_map(part).collect::<Vec<f64>>();
    tensors.put_vector(name("log_weights"), &all(|it| vec![it.log_weight]));
    tensors.put(name("centres"), &[count, dim], &all(|it| it.centre.iter().copied().collect()));
    tensors.put(
        name("variances"),
        &[count, dim],
        &all(|it| it.variances.iter().copied().collect()),
    );
    let axes = all(|it| {
        it.axes
            .iter()
            .flat_map(|axes| axes.col_iter().flat_map(|axis| axis.iter().copied()))
            .collect()
    });
    if !axes.is_empty() {
        tensors.put(name("axes"), &[count, dim, dim], &axes);
    }
}

fn load_components(tensors: &Tensors, prefix: &str, dim: usize) -> Reading<Vec<Component>> {
    let name = |part: &str| format!("{prefix}.{part}");
    let (log_weights, _) = tensors.array(&name("log_weights"))?;
    let shaped = |part: &str, shape: &[usize]| tensors.shaped(&name(part), shape);
    let count = log_weights.len();
    let (centres, variances) =
        (shaped("centres", &[count, dim])?, shaped("variances", &[count, dim])?);
    if count == 0 || variances.iter().any(|&variance| variance <= 0.0) {
        return Err("its mixture needs components, with positive variances".into());
    }
    let axes =
        tensors.has(&name("axes")).then(|| shaped("axes", &[count, dim, dim])).transpose()?;
    let component = |(k, log_weight): (usize, f64)| Component {
        log_weight,
        centre: ColRef::from_slice(&centres[k * dim..][..dim]).to_owned(),
        variances: ColRef::from_slice(&variances[k * dim..][..dim]).to_owned(),
        axes: axes.as_ref().map(|axes| {
            MatRef::from_column_major_slice(&axes[k * dim * dim..][..dim * dim], dim, dim)
                .to_owned()
        }),
    };
    Ok(log_weights.into_iter().enumerate().map(component).collect())
}
