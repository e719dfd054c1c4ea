//! The model file. docs/model-format.md describes it.

mod container;
mod mixture;
mod potentials;

use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::atomic::OutputFile;
use super::clock::Clock;
use super::complaint::{Reading, bad_file, list};
use super::dataset::Annotations;
use super::selection::Origin;
use crate::cloud::{Components, default_names};
use crate::{Bridge, Class, Cloud, Course, Device, Diffusion, Problem, Report, Result};
pub use container::FORMAT_VERSION;
use container::Tensors;

/// A bridge or a time course, with all that is needed to use it again. It holds the fitted points.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The bridges. A single bridge is a course from time 0 to its horizon.
    pub course: Course,
    /// The report of each interval's fit.
    pub reports: Vec<Report>,
    /// Whether it was fitted as a time course, even one of two times.
    pub is_course: bool,
    /// The names of the coordinates, and how else the points were read.
    pub origin: Origin,
    /// The IDs and labels of each snapshot.
    pub annotations: Vec<Annotations>,
    /// How labels of time are read.
    pub clock: Clock,
    /// The map from the input's columns to the coordinates, if those are principal components.
    pub projection: Option<Projection>,
    /// Whether the weights of each interval's start are growth rates to the power of its length.
    pub has_growth_rates: bool,
}

/// The map from the columns of a table to its leading principal components.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The names of those columns, if they had any.
    pub columns: Option<Vec<String>>,
    /// The map.
    pub components: Components,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    is_course: bool,
    times: Vec<f64>,
    origin: Origin,
    intervals: Vec<Report>,
    /// Whether each potential is the fitted function everywhere. Release 0.1.0 wrote no such field.
    #[serde(default)]
    unguarded: bool,
    #[serde(default, skip_serializing_if = "Clock::is_plain")]
    clock: Clock,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pca: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    growth_rates: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    without_points: bool,
}

impl Model {
    /// A model of one bridge, without names, IDs or labels.
    pub fn new(bridge: Bridge, report: Report) -> Self {
        Self { is_course: false, ..Self::of_course(bridge.into(), vec![report]) }
    }

    /// A model of a time course, without names, IDs or labels.
    pub fn of_course(course: Course, reports: Vec<Report>) -> Self {
        let annotations = vec![Annotations::default(); course.times().len()];
        let reports = described(reports, &course);
        Self {
            course,
            reports,
            is_course: true,
            origin: Origin::default(),
            annotations,
            clock: Clock::default(),
            projection: None,
            has_growth_rates: false,
        }
    }

    /// The bridge, or in a course, that of the first interval.
    pub fn bridge(&self) -> &Bridge {
        &self.course.bridges()[0]
    }

    /// The same model, with its sums on `device`.
    pub fn on(self, device: Device) -> Self {
        Self { course: self.course.on(device), ..self }
    }

    /// A mixture's model without its points, IDs and labels.
    pub fn without_points(self) -> Result<Self> {
        let annotations = vec![Annotations::default(); self.annotations.len()];
        Ok(Self { course: self.course.without_points()?, annotations, ..self })
    }

    /// The names of the coordinates: x1, x2 and so on if the input had none.
    pub fn column_names(&self) -> Vec<String> {
        self.origin.columns.clone().unwrap_or_else(|| default_names(self.course.dim()))
    }

    /// The report as one object. A course has its `times`, and each fit's report under `intervals`.
    pub fn report_json(&self) -> serde_json::Value {
        let mut report = match self.is_course {
            true => serde_json::json!({ "times": self.course.times(), "intervals": self.reports }),
            false => serde_json::json!(self.reports[0]),
        };
        report["columns"] = self.column_names().into();
        if let Some(Projection { columns, components }) = &self.projection {
            report["pca_columns"] =
                columns.clone().unwrap_or_else(|| default_names(components.mean.len())).into();
        }
        report
    }

    /// The report, for people, under a title and a line for each table that tell which columns were
    /// used. Without those, it names the coordinates.
    pub fn report_text_under(&self, summaries: &[(String, String)]) -> String {
        let mut own = list(&self.column_names());
        if let Some(Projection { components, .. }) = &self.projection {
            own += &format!("; the principal components of {} columns", components.mean.len());
        }
        let own = [("columns".into(), own)];
        let lines = if summaries.is_empty() { &own } else { summaries }.iter();
        lines
            .map(|(title, text)| format!("{title:<15} {text}\n"))
            .chain(
                (!self.bridge().has_points())
                    .then(|| format!("{:<16}without its points\n", "saved")),
            )
            .chain([self.report_text()])
            .collect()
    }

    /// The report of each fit, for people.
    pub fn report_text(&self) -> String {
        let titled = |(report, pair): (&Report, &[f64])| match self.is_course {
            true => format!("\n{:<16}{} to {}\n{report}", "times", pair[0], pair[1]),
            false => report.to_string(),
        };
        self.reports.iter().zip(self.course.times().windows(2)).map(titled).collect()
    }

    /// What a user should hear of each fit.
    pub fn warnings(&self) -> Vec<String> {
        let of_interval = |(report, pair): (&Report, &[f64])| {
            let place = format!("from time {} to {}, ", pair[0], pair[1]);
            let place = if self.is_course { place } else { String::new() };
            report.warnings().into_iter().map(move |warning| format!("{place}{warning}"))
        };
        self.reports.iter().zip(self.course.times().windows(2)).flat_map(of_interval).collect()
    }

    /// Writes the model, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_to(OutputFile::create(path.as_ref(), &[])?)
    }

    /// Writes the model to a file that was opened beforehand.
    pub fn save_to(&self, mut output: OutputFile) -> Result<()> {
        let bytes = self.to_bytes()?;
        output.write_with(|file| file.write_all(&bytes))?;
        output.commit()
    }

    /// Reads a model, after checking its version and its checksum.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let read = || -> Reading<Self> {
            let (mut file, mut bytes) = (std::fs::File::open(path.as_ref())?, Vec::new());
            // Some other large file is refused by its start alone.
            if (&mut file).take(1 << 20).read_to_end(&mut bytes).is_ok()
                && container::looks_like_ours(&bytes)
            {
                file.read_to_end(&mut bytes)?;
            }
            Self::decode(&bytes)
        };
        read().map_err(|reason| bad_file(path.as_ref(), reason))
    }

    /// Whether a file starts as a model does.
    pub(crate) fn is_in(path: &Path) -> bool {
        let mut start = Vec::new();
        std::fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
            && container::looks_like_ours(&start)
    }

    /// The bytes of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.encode().map_err(|reason| bad_file(Path::new("the model"), reason))
    }

    /// The model in the bytes of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|reason| bad_file(Path::new("the model"), reason))
    }

    fn encode(&self) -> Reading<Vec<u8>> {
        self.check()?;
        let mut tensors = Tensors::default();
        tensors.put_json("annotations".into(), &self.annotations)?;
        for (k, bridge) in self.course.bridges().iter().enumerate() {
            store_cloud(&mut tensors, &format!("{k}.source"), bridge.problem().source());
            store_cloud(&mut tensors, &format!("{k}.target"), bridge.problem().target());
            tensors.put_vector(format!("{k}.log_g"), bridge.target_log_potential());
            potentials::store(&mut tensors, &format!("{k}.potential"), bridge);
        }
        if let Some(Projection { columns, components: Components { mean, axes } }) =
            &self.projection
        {
            tensors.put_json("pca.columns".into(), columns)?;
            tensors.put_vector("pca.mean".into(), mean);
            tensors.put("pca.axes".into(), &[axes.len(), axes.dim()], axes.values());
        }
        tensors.seal(&Description {
            clock: self.clock.clone(),
            pca: self.projection.is_some(),
            growth_rates: self.has_growth_rates,
            version: if self.bridge().potential().class() == Class::Mixture {
                FORMAT_VERSION
            } else {
                1
            },
            without_points: !self.bridge().has_points(),
            is_course: self.is_course,
            times: self.course.times().to_vec(),
            origin: self.origin.clone(),
            intervals: described(self.reports.clone(), &self.course)
                .into_iter()
                .map(|report| Report { seconds: None, ..report })
                .collect(),
            unguarded: !self.course.bridges().iter().any(Bridge::is_guarded),
        })
    }

    fn decode(bytes: &[u8]) -> Reading<Self> {
        let (
            tensors,
            Description {
                is_course,
                times,
                origin,
                intervals,
                unguarded,
                clock,
                pca,
                growth_rates,
                without_points,
                ..
            },
        ) = Tensors::open(bytes)?;
        let bridge = |(k, report): (usize, &Report)| -> Reading<Bridge> {
            let [source, target] =
                ["source", "target"].map(|side| load_cloud(&tensors, &format!("{k}.{side}")));
            let problem = Problem::with_diffusion(
                source?,
                target?,
                Diffusion::new(report.epsilon, report.horizon)?,
            )?;
            let problem = problem.unbalanced(report.unbalanced.unwrap_or_default())?;
            let atoms = if report.potential == Class::Mixture {
                0
            } else {
                problem.target().points().len()
            };
            let log_g = tensors.vector(&format!("{k}.log_g"), atoms)?;
            let potential =
                potentials::load(&tensors, &format!("{k}.potential"), &problem, report)?;
            let bridge = Bridge::new(problem, potential, log_g).guarded(!unguarded);
            Ok(if without_points { bridge.without_points()? } else { bridge })
        };
        let course = Course::from_parts(
            times,
            intervals.iter().enumerate().map(bridge).collect::<Reading<_>>()?,
        )?;
        let projection = || -> Reading<Projection> {
            let axes = tensors.points("pca.axes")?;
            let components = Components { mean: tensors.vector("pca.mean", axes.len())?, axes };
            Ok(Projection { columns: tensors.json("pca.columns")?, components })
        };
        let model = Self {
            clock,
            projection: pca.then(projection).transpose()?,
            has_growth_rates: growth_rates,
            course,
            reports: intervals,
            is_course,
            origin,
            annotations: tensors.json("annotations")?,
        };
        model.check().map(|()| model)
    }

    /// Whether the parts suit each other.
    fn check(&self) -> Reading<()> {
        let bridges = self.course.bridges();
        let covers = |annotations: &Annotations, cloud: &Cloud| {
            let texts = [&annotations.ids, &annotations.labels].into_iter().flatten();
            texts
                .map(Vec::len)
                .min()
                .is_none_or(|count| cloud.input_rows().iter().all(|&row| row < count))
        };
        let suits = |(bridge, pair): (&Bridge, &[Annotations])| {
            covers(&pair[0], bridge.problem().source())
                && covers(&pair[1], bridge.problem().target())
        };
        let counts_agree =
            self.reports.len() == bridges.len() && self.annotations.len() == bridges.len() + 1;
        let is_named_well =
            self.origin.columns.as_ref().is_none_or(|columns| columns.len() == self.course.dim());
        let projects_well =
            self.projection.as_ref().is_none_or(|Projection { columns, components }| {
                components.axes.dim() == self.course.dim()
                    && columns.as_ref().is_none_or(|names| names.len() == components.axes.len())
            });
        let is_of_one_kind =
            bridges.iter().all(|it| it.check_atoms().is_ok() == bridges[0].check_atoms().is_ok());
        if counts_agree
            && is_of_one_kind
            && projects_well
            && is_named_well
            && bridges.iter().zip(self.annotations.windows(2)).all(suits)
        {
            return Ok(());
        }
        Err("its reports, column names, IDs or labels do not suit its points".into())
    }
}

/// A model is rebuilt from its reports, so they must be those of its bridges, whatever a caller gave.
fn described(reports: Vec<Report>, course: &Course) -> Vec<Report> {
    let bridges = course.bridges().iter();
    reports.into_iter().zip(bridges).map(|(report, bridge)| report.describing(bridge)).collect()
}

fn store_cloud(tensors: &mut Tensors, prefix: &str, cloud: &Cloud) {
    let points = cloud.points();
    tensors.put(format!("{prefix}.points"), &[points.len(), points.dim()], points.values());
    tensors.put_vector(format!("{prefix}.weights"), cloud.weights());
    tensors.put_vector(
        format!("{prefix}.rows"),
        &cloud.input_rows().iter().map(|&row| row as f64).collect::<Vec<_>>(),
    );
}

fn load_cloud(tensors: &Tensors, prefix: &str) -> Reading<Cloud> {
    let points = tensors.points(&format!("{prefix}.points"))?;
    let weights = tensors.vector(&format!("{prefix}.weights"), points.len())?;
    let rows = tensors
        .vector(&format!("{prefix}.rows"), points.len())?
        .iter()
        .map(|&row| row as usize)
        .collect();
    if !weights.iter().all(|&weight| weight > 0.0)
        || (weights.iter().sum::<f64>() - 1.0).abs() > 1e-6
    {
        return Err(format!("the weights of {prefix} are not normalised").into());
    }
    Ok(Cloud::from_parts(points, weights, rows))
}
