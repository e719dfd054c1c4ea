//! Conditions, donors or replicates, each with a course of its own.

use std::collections::BTreeSet;

use super::Model;
use crate::course::PerRow;
use crate::fit::Findings;
use crate::io::list;
use crate::{Advice, Course, Error, Report, Result, Value};

const NO_GROUPS: &str = "needs a model that was fitted with a column of groups";

/// The courses of a model's groups. Their clouds count the rows of the whole snapshots.
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    /// The time of each snapshot. A group may lack some.
    pub times: Vec<f64>,
    /// At least one.
    pub all: Vec<Group>,
}

/// The cells that move only among themselves.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// What its column calls it.
    pub name: String,
    /// Through the snapshots in which it has cells.
    pub course: Course,
    /// How each interval's fit went.
    pub findings: Vec<Findings>,
}

/// One course of a model: that of a group, or its only one.
#[derive(Clone)]
pub(crate) struct Part<'a> {
    pub name: Option<&'a str>,
    pub course: &'a Course,
    pub findings: &'a [Findings],
    /// For each of its snapshots, that of the model.
    pub snapshots: Vec<usize>,
}

impl Part<'_> {
    /// Its own index of a snapshot of the model.
    pub fn place(&self, snapshot: usize) -> Option<usize> {
        self.snapshots.binary_search(&snapshot).ok()
    }

    /// Results of its course, under the model's snapshots.
    pub fn in_model(&self, own: Vec<PerRow>) -> impl Iterator<Item = PerRow> {
        own.into_iter().map(|rows| PerRow { snapshot: self.snapshots[rows.snapshot], ..rows })
    }

    pub fn reports(&self) -> impl Iterator<Item = Report> {
        let intervals = self.course.bridges().iter().zip(self.findings);
        intervals.map(|(bridge, findings)| Report::of(bridge, findings.clone()))
    }
}

impl Model {
    /// The time of each snapshot.
    pub fn times(&self) -> &[f64] {
        self.groups.as_ref().map_or(self.course.times(), |groups| &groups.times)
    }

    /// The names of its groups, if it has any.
    pub fn group_names(&self) -> Vec<&str> {
        self.parts().iter().filter_map(|part| part.name).collect()
    }

    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        let place = |time: &f64| self.times().partition_point(|other| other < time);
        let own = self
            .groups
            .iter()
            .flat_map(|groups| &groups.all)
            .map(|it| (Some(&*it.name), &it.course, &it.findings));
        let only = self.groups.is_none().then_some((None, &self.course, &self.findings));
        let all = own.chain(only).map(|(name, course, findings)| Part {
            name,
            course,
            findings,
            snapshots: course.times().iter().map(place).collect(),
        });
        all.collect()
    }

    /// The first and the last snapshot of any of its courses.
    pub(crate) fn extent(&self) -> [usize; 2] {
        let own = self.own_snapshots();
        [own[0], own[own.len() - 1]]
    }

    /// The snapshots that any of its courses has.
    pub fn own_snapshots(&self) -> Vec<usize> {
        Vec::from_iter(BTreeSet::from_iter(self.parts().into_iter().flat_map(|it| it.snapshots)))
    }

    /// A sentence on each group that lacks a time which another has.
    pub(super) fn gaps(&self) -> Vec<String> {
        let all = self.own_snapshots();
        let gap = |part: Part| {
            let lacking = all.iter().filter(|&&k| part.place(k).is_none());
            let times = Vec::from_iter(lacking.map(|&k| self.times()[k]));
            let name = part.name.filter(|_| !times.is_empty())?;
            Some(format!(
                "the group {name} has no cells at time {}, and is left out of results that start or end then",
                list(&times)
            ))
        };
        self.parts().into_iter().filter_map(gap).collect()
    }

    /// Its only course, for points that belong to no group.
    pub(crate) fn only_part(&self) -> Result<Part<'_>> {
        <[Part; 1]>::try_from(self.parts()).map(|[only]| only).map_err(|_| {
            let advice =
                Advice::new(format!("the model has the groups {}", list(&self.group_names())));
            Error::Unclear(advice.pass("group", Value::Open, "to pick one"))
        })
    }

    /// The two groups that some `words` name. A list that was cut at its commas may have cut a name too.
    pub(crate) fn two_groups(&self, words: &[String]) -> Result<[Part<'_>; 2]> {
        let parts = self.parts();
        let find = |words: &[String]| parts.iter().find(|it| it.name == Some(&words.join(",")));
        let pair = |cut: usize| Some([find(&words[..cut])?.clone(), find(&words[cut..])?.clone()]);
        let reason = match self.group_names() {
            none if none.is_empty() => NO_GROUPS.into(),
            names => format!("needs two of the groups {}", list(&names)),
        };
        let found = (1..words.len()).filter_map(pair).find(|[a, b]| a.name != b.name);
        found.ok_or_else(|| Error::setting("compare", reason))
    }

    /// The same model with only some groups, which the `setting` names. The cells of the others have no results.
    pub fn of_groups(self, setting: &'static str, names: &[String]) -> Result<Self> {
        let Some(Groups { times, all }) = &self.groups else {
            return Err(Error::setting(setting, NO_GROUPS));
        };
        let find = |name: &String| {
            let unknown = || {
                Error::setting(
                    setting,
                    format!("there is no group {name}, but {}", list(&self.group_names())),
                )
            };
            all.iter().find(|group| group.name == *name).cloned().ok_or_else(unknown)
        };
        let groups =
            Groups { times: times.clone(), all: names.iter().map(find).collect::<Result<_>>()? };
        Ok(self.with_groups(groups))
    }

    pub(crate) fn with_groups(self, groups: Groups) -> Self {
        let Group { course, findings, .. } = groups.all[0].clone();
        Self { course, findings, groups: Some(groups), ..self }
    }

    /// The same model, after a `change` to each course and its findings.
    pub(super) fn with_each(
        mut self,
        change: impl Fn(&mut Course, &mut [Findings]) -> Result<()>,
    ) -> Result<Self> {
        match self.groups.take() {
            Some(mut groups) => {
                groups
                    .all
                    .iter_mut()
                    .try_for_each(|it| change(&mut it.course, &mut it.findings))?;
                Ok(self.with_groups(groups))
            }
            None => change(&mut self.course, &mut self.findings).map(|()| self),
        }
    }
}
