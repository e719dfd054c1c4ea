//! A mixture as tensors.

use faer::{ColRef, MatRef};

use super::container::Tensors;
use crate::cloud::Support;
use crate::io::Reading;
use crate::law::{Component, Mixture};

pub(super) fn store(tensors: &mut Tensors, prefix: &str, mixture: &Mixture) {
    let (Mixture { centres, components, support, .. }, count) = (mixture, mixture.count());
    let (name, dim) = (|part: &str| format!("{prefix}.{part}"), centres[0].len());
    let all =
        |part: fn(&Component) -> Vec<f64>| components.iter().flat_map(part).collect::<Vec<f64>>();
    tensors.put(name("origins"), &[2, dim], &centres.concat());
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
    if let Some(Support { centres, radius }) = support {
        tensors.put(name("support_centres"), &[centres.len(), dim], centres.values());
        tensors.put_vector(name("support_radius"), &[*radius]);
    }
}

pub(super) fn load(tensors: &Tensors, prefix: &str, dim: usize, epsilon: f64) -> Reading<Mixture> {
    let name = |part: &str| format!("{prefix}.{part}");
    let (log_weights, _) = tensors.array(&name("log_weights"))?;
    let shaped = |part: &str, shape: &[usize]| tensors.shaped(&name(part), shape);
    let (count, origins) = (log_weights.len(), shaped("origins", &[2, dim])?);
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
    let support = || -> Reading<Support> {
        Ok(Support {
            centres: tensors.points(&name("support_centres"))?,
            radius: shaped("support_radius", &[1])?[0],
        })
    };
    Ok(Mixture {
        epsilon,
        centres: [origins[..dim].to_vec(), origins[dim..].to_vec()],
        components: log_weights.into_iter().enumerate().map(component).collect(),
        support: tensors.has(&name("support_radius")).then(support).transpose()?,
    })
}
