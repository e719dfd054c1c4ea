//! What a model tells of its fit.

use super::{Model, Part, Projection};
use crate::cloud::default_names;
use crate::course::Tuning;
use crate::io::list;
use crate::numeric::{brief, max, min};
use crate::{Entries, Interpolation, Motion, Noise, Process, Report};

/// The most columns of a matrix that are printed for people.
const SHOWN: usize = 10;
const NOISELESS: &str = "for the noise of epsilon, sample with the interpolation bridge";

impl Model {
    /// The report as one object. A course has its `times`, and each fit's report under `intervals`.
    pub fn report_json(&self) -> serde_json::Value {
        let mut report = match self.is_course {
            true => {
                serde_json::json!({ "times": self.times(), "intervals": self.reports() })
            }
            false => serde_json::json!(self.reports()[0]),
        };
        report["columns"] = self.column_names().into();
        report["interpolation"] = self.course.interpolation().to_string().into();
        if self.is_course {
            report["default_epsilon"] = self.course.dynamics().chooses_epsilon().into();
            for (k, (part, own)) in self.intervals().enumerate() {
                let interval = &mut report["intervals"][k];
                if let Some(share) = part.course.inferred_share(own) {
                    interval["inferred_growth"] = share.into();
                }
                if let Some(name) = part.name {
                    (interval["group"], interval["times"]) =
                        (name.into(), part.course.times()[own..=own + 1].into());
                }
            }
        }
        let is_shared = self.course.has_one_process();
        for (k, bridge) in self.course.bridges().iter().enumerate() {
            let Some(process) = bridge.problem().process() else { continue };
            let owner = if is_shared { &mut report } else { &mut report["intervals"][k] };
            owner["process"] = serde_json::json!(process);
        }
        if let Some(Tuning { times, trials, .. }) = &self.tuning {
            report["tuning"] = serde_json::json!({ "times": times, "trials": trials });
        }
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
        let titled = |(report, (part, k)): (Report, (Part, usize))| {
            let group = part.name.map_or(String::new(), |name| format!("{:<16}{name}\n", "group"));
            let [from, to] = [k, k + 1].map(|k| part.course.times()[k]);
            if self.is_course {
                format!("\n{group}{:<16}{from} to {to}\n{report}", "times")
            } else {
                report.to_string()
            }
        };
        let fits = self.reports().into_iter().zip(self.intervals()).map(titled);
        [self.dynamics_text()].into_iter().chain(fits).collect()
    }

    /// The course of each of its [reports](Model::reports), and the interval within that.
    fn intervals(&self) -> impl Iterator<Item = (Part<'_>, usize)> {
        self.parts()
            .into_iter()
            .flat_map(|part| (0..part.findings.len()).map(move |k| (part.clone(), k)))
    }

    /// What holds for all the intervals.
    fn dynamics_text(&self) -> String {
        let (dynamics, mut lines) = (self.course.dynamics(), Vec::new());
        let interpolation = self.course.interpolation();
        if self.is_course {
            let reason = match dynamics.noise {
                _ if dynamics.chooses_epsilon() => {
                    "each interval's epsilon was chosen for its coupling"
                }
                Noise::PerInterval => "each interval has its own noise",
                _ if interpolation == Interpolation::Matched => NOISELESS,
                _ => "the noise was given",
            };
            lines.push(("interpolation", format!("{interpolation}; {reason}")));
        } else if interpolation != Interpolation::Bridge {
            lines.push(("interpolation", format!("{interpolation}; {NOISELESS}")));
        }
        let shares: Vec<f64> =
            self.intervals().filter_map(|(part, k)| part.course.inferred_share(k)).collect();
        if !shares.is_empty() {
            let [least, most] = [min(&shares), max(&shares)].map(|share| 100.0 * share);
            lines.push(("growth", format!("inferred; it moves {least:.0}% to {most:.0}% of a snapshot's mass between its cells")));
        }
        if !self.course.has_one_process() {
            lines.push(("process", "each interval has its own; see the JSON report".into()));
        } else if let Some(Process { drift, offset, noise }) = self.bridge().problem().process() {
            let kind = if dynamics.process == Some(Motion::Learned) { "learned" } else { "given" };
            lines.push(("process", format!("dX = (AX + b)dt + noise, {kind}")));
            let named =
                [("drift A", Some(drift)), ("offset b", Some(offset)), ("noise Q", noise.as_ref())];
            lines
                .extend(named.into_iter().filter_map(|(name, it)| Some((name, entries_text(it?)))));
        }
        let lines = lines.into_iter().map(|(title, text)| format!("{title:<16}{text}\n"));
        lines.chain(self.tuning.iter().map(Tuning::to_string)).collect()
    }

    /// What a user should hear of each fit, and of groups that lack a time.
    pub fn warnings(&self) -> Vec<String> {
        let of_interval = |(report, (part, k)): (Report, (Part, usize))| {
            let group = part.name.map_or(String::new(), |name| format!("in the group {name}, "));
            let [from, to] = [k, k + 1].map(|k| part.course.times()[k]);
            let place = if self.is_course {
                format!("{group}from time {from} to {to}, ")
            } else {
                String::new()
            };
            report.warnings().into_iter().map(move |warning| format!("{place}{warning}"))
        };
        let of_fits = self.reports().into_iter().zip(self.intervals()).flat_map(of_interval);
        of_fits.chain(self.gaps()).collect()
    }
}

fn entries_text(entries: &Entries) -> String {
    let row = |row: &Vec<f64>| {
        row.iter()
            .map(|&entry| format!("{:<10}", brief(entry)))
            .collect::<Vec<_>>()
            .join(" ")
            .trim_end()
            .to_owned()
    };
    match entries {
        Entries::Number(number) => brief(*number),
        Entries::List(list) if list.len() <= SHOWN => row(list),
        Entries::Rows(rows) if rows.len() <= SHOWN => {
            rows.iter().map(row).collect::<Vec<_>>().join(&format!("\n{:16}", ""))
        }
        _ => "too large to print; see the JSON report".into(),
    }
}
