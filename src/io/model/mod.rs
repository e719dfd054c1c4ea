//! The model file. docs/model-format.md describes it.

mod bridges;
mod container;
mod joining;
mod mixture;
mod potentials;
mod report;
mod task;

use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::atomic::OutputFile;
use super::clock::Clock;
use super::complaint::{Reading, bad_file};
use super::dataset::Annotations;
use super::selection::Origin;
use crate::cloud::{Components, default_names};
use crate::course::Tuning;
use crate::{Bridge, Class, Cloud, Course, Device, Dynamics, Interpolation, Report, Result};
pub use container::FORMAT_VERSION;
use container::Tensors;
pub(crate) use task::Task;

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
    /// The snapshot of each row of the data, table after table. Where that is not known it is empty, and the
    /// rows are taken to follow the snapshots.
    pub row_snapshots: Vec<usize>,
    /// For each snapshot that was picked from a table of several times, its rows there. It may be empty.
    pub picked_rows: Vec<Option<Vec<usize>>>,
    /// How labels of time are read.
    pub clock: Clock,
    /// The map from the input's columns to the coordinates, if those are principal components.
    pub projection: Option<Projection>,
    /// What was compared, if the course was tuned.
    pub tuning: Option<Tuning>,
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
    without_points: bool,
    #[serde(default)]
    dynamics: Option<Dynamics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tuning: Option<Tuning>,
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
            row_snapshots: Vec::new(),
            clock: Clock::default(),
            projection: None,
            picked_rows: Vec::new(),
            tuning: None,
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

    /// The same model, with the transport cost in each report that can have one.
    pub fn with_transport_costs(mut self) -> Result<Self> {
        for (report, bridge) in self.reports.iter_mut().zip(self.course.bridges()) {
            if report.transport_cost.is_none() && bridge.check_atoms().is_ok() {
                report.transport_cost =
                    Some(bridge.transport_cost(report.tolerance.min(1e-3) / 10.0)?);
            }
        }
        Ok(self)
    }

    /// A mixture's model without its points, IDs and labels.
    pub fn without_points(self) -> Result<Self> {
        let annotations = vec![Annotations::default(); self.annotations.len()];
        Ok(Self {
            course: self.course.without_points()?,
            annotations,
            row_snapshots: Vec::new(),
            picked_rows: Vec::new(),
            ..self
        })
    }

    /// The names of the coordinates: x1, x2 and so on if the input had none.
    pub fn column_names(&self) -> Vec<String> {
        self.origin.columns.clone().unwrap_or_else(|| default_names(self.course.dim()))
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
        if !self.row_snapshots.is_empty() {
            tensors.put_json("row_snapshots".into(), &self.row_snapshots)?;
        }
        if self.picked_rows.iter().any(Option::is_some) {
            tensors.put_json("picked_rows".into(), &self.picked_rows)?;
        }
        for (k, bridge) in self.course.bridges().iter().enumerate() {
            bridges::store(&mut tensors, k, bridge)?;
            if let Some(rates) = &self.course.prior_growth_rates()[k] {
                tensors.put_vector(format!("{k}.growth_rates"), rates);
            }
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
            version: self.format_version(),
            dynamics: Some(self.course.dynamics().clone()),
            tuning: self.tuning.clone(),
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

    /// The earliest that can hold it. A reader of an earlier one would draw other paths.
    fn format_version(&self) -> u32 {
        let has_process = self.course.bridges().iter().any(|it| it.problem().process().is_some());
        if has_process || self.course.interpolation() != Interpolation::Bridge {
            3
        } else if self.bridge().potential().class() == Class::Mixture {
            2
        } else {
            1
        }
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
                without_points,
                dynamics,
                tuning,
                ..
            },
        ) = Tensors::open(bytes)?;
        let bridge = |(k, report)| -> Reading<Bridge> {
            Ok(bridges::load(&tensors, k, report, without_points)?.guarded(!unguarded))
        };
        let growth_rates = |k: usize| {
            let name = format!("{k}.growth_rates");
            tensors.has(&name).then(|| Ok(tensors.array(&name)?.0)).transpose()
        };
        let course = Course::from_parts(
            times,
            intervals.iter().enumerate().map(bridge).collect::<Reading<_>>()?,
            dynamics,
            (0..intervals.len()).map(growth_rates).collect::<Reading<_>>()?,
        )?;
        let projection = || -> Reading<Projection> {
            let axes = tensors.points("pca.axes")?;
            let components = Components { mean: tensors.vector("pca.mean", axes.len())?, axes };
            Ok(Projection { columns: tensors.json("pca.columns")?, components })
        };
        let model = Self {
            clock,
            projection: pca.then(projection).transpose()?,
            tuning,
            course,
            reports: intervals,
            is_course,
            origin,
            annotations: tensors.json("annotations")?,
            row_snapshots: tensors.json_or_default("row_snapshots")?,
            picked_rows: tensors.json_or_default("picked_rows")?,
        };
        model.check().map(|()| model)
    }

    /// Whether it knows the order in which the rows of its data were given.
    pub fn knows_row_order(&self) -> bool {
        !(self.is_course && self.row_snapshots.is_empty())
    }

    /// The rows of the data in each snapshot, those without weight included as far as they are known.
    pub(crate) fn row_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.annotations.len()];
        self.row_snapshots.iter().for_each(|&k| counts[k] += 1);
        for (k, own) in
            self.annotations.iter().enumerate().filter(|_| self.row_snapshots.is_empty())
        {
            let texts = [&own.ids, &own.labels].into_iter().flatten();
            counts[k] = texts.map(Vec::len).min().unwrap_or(self.course.row_count(k));
        }
        counts
    }

    /// What the bridges of one model must share.
    fn kind(bridge: &Bridge) -> (bool, bool) {
        (bridge.check_atoms().is_ok(), bridge.problem().process().is_some())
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
        let suits = |(bridge, [start, end]): (&Bridge, &[Annotations; 2])| {
            covers(start, bridge.problem().source()) && covers(end, bridge.problem().target())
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
        let is_of_one_kind = bridges.iter().all(|it| Self::kind(it) == Self::kind(&bridges[0]));
        let is_ordered = || {
            let (mut counts, course) = (vec![0; self.annotations.len()], &self.course);
            self.row_snapshots.iter().all(|&k| counts.get_mut(k).map(|count| *count += 1).is_some())
                && (0..counts.len()).all(|k| {
                    let texts = [&self.annotations[k].ids, &self.annotations[k].labels];
                    counts[k] >= course.row_count(k)
                        && texts.into_iter().flatten().all(|it| it.len() == counts[k])
                })
        };
        let is_picked_well = |(k, rows): (usize, &Option<Vec<usize>>)| {
            k <= bridges.len()
                && rows.as_ref().is_none_or(|rows| rows.len() >= self.course.row_count(k))
        };
        if counts_agree
            && self.picked_rows.iter().enumerate().all(is_picked_well)
            && (self.row_snapshots.is_empty() || is_ordered())
            && is_of_one_kind
            && projects_well
            && is_named_well
            && bridges.iter().zip(self.annotations.array_windows()).all(suits)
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
