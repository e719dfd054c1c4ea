//! The model file. docs/model-format.md describes it.

use std::io::{Read, Write};
use std::path::Path;

use super::container::{self, FORMAT_VERSION, Tensors};
use super::description::Description;
use super::{Group, Groups, Model, Part, Projection, bridges, migrations};
use crate::Result;
use crate::cloud::Components;
use crate::io::{Cells, OutputFile, Reading, bad_file};

impl Model {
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
        tensors.put_json("cells".into(), &self.cells)?;
        let (parts, mut first) = (self.parts(), 0);
        for Part { course, .. } in &parts {
            bridges::store_course(&mut tensors, first, course)?;
            first += course.bridges().len();
        }
        if let Some(Projection { columns, components: Components { mean, axes } }) =
            &self.projection
        {
            tensors.put_json("pca.columns".into(), columns)?;
            tensors.put_vector("pca.mean".into(), mean);
            tensors.put("pca.axes".into(), &[axes.len(), axes.dim()], axes.values());
        }
        let mut intervals = self.reports();
        intervals.iter_mut().for_each(|report| report.findings.seconds = None);
        tensors.seal(&Description {
            version: FORMAT_VERSION,
            is_course: self.is_course,
            times: self.times().to_vec(),
            groups: parts
                .iter()
                .filter_map(|it| Some((it.name?.into(), it.course.times().to_vec())))
                .collect(),
            origin: self.origin.clone(),
            intervals,
            dynamics: self.course.dynamics().clone(),
            clock: self.clock.clone(),
            without_points: !self.bridge().has_points(),
            tuning: self.tuning.clone(),
        })
    }

    fn decode(bytes: &[u8]) -> Reading<Self> {
        let (mut tensors, mut description): (_, Description) = Tensors::open(bytes)?;
        if description.version < FORMAT_VERSION {
            migrations::upgrade(&mut tensors, &mut description, Tensors::describe(bytes)?)?;
        }
        let mut first = 0;
        let mut group = |(name, times): &(String, Vec<f64>)| -> Reading<Group> {
            let course = bridges::load_course(&tensors, &description, first, times)?;
            let reports = &description.intervals[first..][..course.bridges().len()];
            first += reports.len();
            Ok(Group {
                name: name.clone(),
                course,
                findings: reports.iter().map(|it| it.findings.clone()).collect(),
            })
        };
        let all: Vec<Group> = description.groups.iter().map(&mut group).collect::<Reading<_>>()?;
        let Group { course, findings, .. } = match all.first() {
            Some(first) => first.clone(),
            None => group(&(String::new(), description.times.clone()))?,
        };
        if first != description.intervals.len() {
            return Err("its intervals do not span its times".into());
        }
        let Description { is_course, origin, times, clock, tuning, .. } = description;
        let projection = || -> Reading<Projection> {
            let axes = tensors.points("pca.axes")?;
            let components = Components { mean: tensors.vector("pca.mean", axes.len())?, axes };
            Ok(Projection { columns: tensors.json("pca.columns")?, components })
        };
        let model = Self {
            course,
            findings,
            groups: (!all.is_empty()).then_some(Groups { times, all }),
            is_course,
            origin,
            cells: tensors.json("cells")?,
            clock,
            projection: tensors.has("pca.axes").then(projection).transpose()?,
            tuning,
        };
        model.check().map(|()| model)
    }

    /// Whether the parts suit each other.
    fn check(&self) -> Reading<()> {
        let (cells, has_points) = (&self.cells, self.bridge().has_points());
        let suits = |Part { course, findings, snapshots, .. }: &Part| {
            let covers = |(k, &snapshot): (usize, &usize)| {
                self.times().get(snapshot) == Some(&course.times()[k])
                    && (!has_points || cells[snapshot].len() >= course.row_count(k))
            };
            findings.len() == course.bridges().len()
                && course.dim() == self.course.dim()
                && snapshots.iter().enumerate().all(covers)
                && course.bridges().iter().all(|it| Self::kind(it) == Self::kind(self.bridge()))
        };
        let mut places: Vec<usize> = cells.iter().flat_map(|it| it.places.clone()).collect();
        places.sort_unstable();
        let is_named_well =
            self.origin.columns.as_ref().is_none_or(|columns| columns.len() == self.course.dim());
        let projects_well =
            self.projection.as_ref().is_none_or(|Projection { columns, components }| {
                components.axes.dim() == self.course.dim()
                    && columns.as_ref().is_none_or(|names| names.len() == components.axes.len())
            });
        if cells.len() == self.times().len()
            && cells.iter().all(Cells::is_whole)
            && self.parts().iter().all(suits)
            && (!self.is_course || places.iter().copied().eq(0..places.len()))
            && projects_well
            && is_named_well
        {
            return Ok(());
        }
        Err("its reports, column names, IDs or labels do not suit its points".into())
    }
}
