//! A course with its cells and their origin, and the file that holds it.

mod bridges;
mod container;
mod description;
mod file;
mod groups;
mod joining;
mod laws;
mod migrations;
mod potentials;
mod report;
mod task;

pub use container::FORMAT_VERSION;
pub(crate) use groups::Part;
pub use groups::{Group, Groups};
pub(crate) use task::Task;

use crate::cloud::{Components, default_names};
use crate::course::Tuning;
use crate::fit::Findings;
use crate::io::{Cells, Clock, Origin};
use crate::{Bridge, Course, Device, Report, Result};

/// A bridge or a time course, with all that is needed to use it again. It holds the fitted points.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The bridges. A single bridge is a course from time 0 to its horizon. With groups, it is the first one's.
    pub course: Course,
    /// How each interval's fit went.
    pub findings: Vec<Findings>,
    /// Whether it was fitted as a time course, even one of two times.
    pub is_course: bool,
    /// The names of the coordinates, and how else the points were read.
    pub origin: Origin,
    /// Those of each snapshot.
    pub cells: Vec<Cells>,
    /// How labels of time are read.
    pub clock: Clock,
    /// The map from the input's columns to the coordinates, if those are principal components.
    pub projection: Option<Projection>,
    /// What was compared, if the course was tuned.
    pub tuning: Option<Tuning>,
    /// Its groups, if it was fitted with any.
    pub groups: Option<Groups>,
}

/// The map from the columns of a table to its leading principal components.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The names of those columns, if they had any.
    pub columns: Option<Vec<String>>,
    /// The map.
    pub components: Components,
}

impl Model {
    /// A model of one bridge between two arrays.
    pub fn new(bridge: Bridge, report: Report) -> Self {
        let model = Self::of_course(bridge.into(), vec![report.findings]);
        let cells = model.cells.iter().map(|it| Cells::at(0..it.len())).collect();
        Self { is_course: false, cells, ..model }
    }

    /// A model of a time course through some arrays.
    pub fn of_course(course: Course, findings: Vec<Findings>) -> Self {
        let mut end = 0;
        let cells = |k| {
            let first = end;
            end += course.row_count(k);
            Cells::at(first..end)
        };
        Self {
            cells: (0..course.times().len()).map(cells).collect(),
            course,
            findings,
            is_course: true,
            origin: Origin::default(),
            clock: Clock::default(),
            projection: None,
            tuning: None,
            groups: None,
        }
    }

    /// The report of each interval's fit, group after group.
    pub fn reports(&self) -> Vec<Report> {
        self.parts().iter().flat_map(Part::reports).collect()
    }

    /// The bridge, or in a course, that of the first interval.
    pub fn bridge(&self) -> &Bridge {
        &self.course.bridges()[0]
    }

    /// The same model, with its sums on `device`.
    pub fn on(mut self, device: Device) -> Self {
        let groups = self.groups.iter_mut().flat_map(|groups| &mut groups.all);
        groups.for_each(|group| group.course = group.course.clone().on(device));
        Self { course: self.course.on(device), ..self }
    }

    /// The same model, with the transport cost in each report that can have one.
    pub fn with_transport_costs(self) -> Result<Self> {
        self.with_each(|course, findings| {
            for (findings, bridge) in findings.iter_mut().zip(course.bridges()) {
                if let (None, Bridge::Plan(plan)) = (findings.transport_cost, bridge) {
                    findings.transport_cost = Some(plan.transport_cost(plan.interval.accuracy)?);
                }
            }
            Ok(())
        })
    }

    /// A learned law's model without its points and its cells.
    pub fn without_points(self) -> Result<Self> {
        let cells = vec![Cells::default(); self.cells.len()];
        Self { cells, ..self }
            .with_each(|course, _| course.without_points().map(|bare| *course = bare))
    }

    /// The names of the coordinates: x1, x2 and so on if the input had none.
    pub fn column_names(&self) -> Vec<String> {
        self.origin.columns.clone().unwrap_or_else(|| default_names(self.course.dim()))
    }

    /// What the bridges of one model must share.
    fn kind(bridge: &Bridge) -> (bool, bool) {
        (matches!(bridge, Bridge::Plan(_)), bridge.problem().process().is_some())
    }
}
