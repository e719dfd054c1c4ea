//! The model file. docs/model-format.md describes it.

mod container;
mod potentials;

use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::table::Reading;
use super::{Annotations, OutputFile, bad_file};
use crate::{Bridge, Cloud, Device, Diffusion, Problem, Report, Result};
use container::Tensors;

/// The version of the model format that this release writes, and the latest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// A bridge, with all that is needed to use it again. It holds the fitted points.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The bridge.
    pub bridge: Bridge,
    /// The report of its fit.
    pub report: Report,
    /// The names of the coordinates.
    pub columns: Option<Vec<String>>,
    /// The IDs and labels of the source and of the target.
    pub annotations: Vec<Annotations>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    columns: Option<Vec<String>>,
    intervals: Vec<Report>,
}

impl Model {
    /// A model without names, IDs or labels.
    pub fn new(bridge: Bridge, report: Report) -> Self {
        Self { bridge, report, columns: None, annotations: vec![Annotations::default(); 2] }
    }

    /// The same model, with its sums on `device`.
    pub fn on(self, device: Device) -> Self {
        Self { bridge: self.bridge.on(device), ..self }
    }

    /// The names of the coordinates: x1, x2 and so on if the input had none.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.clone().unwrap_or_else(|| super::default_names(self.bridge.problem().dim()))
    }

    /// Writes the model, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_to(OutputFile::create(path.as_ref(), &[])?)
    }

    /// Writes the model to a file that was opened beforehand.
    pub fn save_to(&self, mut output: OutputFile) -> Result<()> {
        output.write_with(|file| file.write_all(&self.encode().map_err(std::io::Error::other)?))?;
        output.commit()
    }

    /// Reads a model, after checking its version and its checksum.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| bad_file(path, cause))?;
        Self::decode(&bytes).map_err(|reason| bad_file(path, reason))
    }

    fn encode(&self) -> Reading<Vec<u8>> {
        let (mut tensors, problem) = (Tensors::default(), self.bridge.problem());
        for (k, cloud) in [problem.source(), problem.target()].into_iter().enumerate() {
            store_snapshot(
                &mut tensors,
                k,
                cloud,
                self.annotations.get(k).unwrap_or(&Annotations::default()),
            )?;
        }
        tensors.put_vector("interval.0.log_g".into(), self.bridge.target_log_potential());
        potentials::store(&mut tensors, "interval.0", self.bridge.potential());
        let intervals = vec![Report { seconds: None, ..self.report.clone() }];
        tensors.seal(&Description {
            version: FORMAT_VERSION,
            columns: self.columns.clone(),
            intervals,
        })
    }

    fn decode(bytes: &[u8]) -> Reading<Self> {
        let (tensors, Description { columns, mut intervals, .. }) = Tensors::open(bytes)?;
        let report = intervals.pop().ok_or("it holds no bridge")?;
        let ((source, from), (target, to)) =
            (load_snapshot(&tensors, 0)?, load_snapshot(&tensors, 1)?);
        let problem = Problem::with_diffusion(
            source,
            target,
            Diffusion::new(report.epsilon, report.horizon)?,
        )?
        .unbalanced(report.unbalanced.unwrap_or_default())?;
        if columns.as_ref().is_some_and(|columns| columns.len() != problem.dim()) {
            return Err("its column names do not suit its points".into());
        }
        let log_g = tensors.vector("interval.0.log_g", problem.target().points().len())?;
        let potential = potentials::load(&tensors, "interval.0", &problem, &report)?;
        Ok(Self {
            bridge: Bridge::new(problem, potential, log_g),
            report,
            columns,
            annotations: vec![from, to],
        })
    }
}

fn store_snapshot(
    tensors: &mut Tensors,
    index: usize,
    cloud: &Cloud,
    annotations: &Annotations,
) -> Reading<()> {
    let (name, points) = (|part: &str| format!("snapshot.{index}.{part}"), cloud.points());
    tensors.put(name("points"), &[points.len(), points.dim()], points.values());
    tensors.put_vector(name("weights"), cloud.weights());
    tensors.put_vector(
        name("rows"),
        &cloud.input_rows().iter().map(|&row| row as f64).collect::<Vec<_>>(),
    );
    tensors.put_json(name("annotations"), annotations)
}

fn load_snapshot(tensors: &Tensors, index: usize) -> Reading<(Cloud, Annotations)> {
    let name = |part: &str| format!("snapshot.{index}.{part}");
    let points = tensors.points(&name("points"))?;
    let weights = tensors.vector(&name("weights"), points.len())?;
    let rows: Vec<usize> =
        tensors.vector(&name("rows"), points.len())?.iter().map(|&row| row as usize).collect();
    let annotations: Annotations = tensors.json(&name("annotations"))?;
    let covers = |texts: &Option<Vec<String>>| {
        texts.as_ref().is_none_or(|texts| rows.iter().all(|&row| row < texts.len()))
    };
    let is_normalised = weights.iter().all(|&weight| weight > 0.0)
        && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6;
    if !(is_normalised && covers(&annotations.ids) && covers(&annotations.labels)) {
        return Err(format!(
            "the weights or annotations of snapshot {index} do not suit its points"
        )
        .into());
    }
    Ok((Cloud::from_parts(points, weights, rows), annotations))
}
