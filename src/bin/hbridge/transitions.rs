use std::path::PathBuf;

use clap::Args;
use hermite_bridge::io::TableWriter;
use hermite_bridge::{Error, Result};

use crate::options::{Hardware, setting};

/// Tabulate which labels become which between two snapshots
#[derive(Args)]
pub struct Transitions {
    /// A model that was fitted with --label-column
    model: PathBuf,
    /// The times of the two snapshots, the earlier first [default: the first and the last]
    #[arg(long, value_name = "T0,T1", value_delimiter = ',', allow_hyphen_values = true)]
    between: Vec<f64>,
    /// Give the ancestors of the later snapshot, not the fates of the earlier
    #[arg(long)]
    reverse: bool,
    /// Give a row for each point, not for each label
    #[arg(long)]
    per_point: bool,
    /// The .csv, .tsv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    hardware: Hardware,
}

impl Transitions {
    pub fn run(&self) -> Result<()> {
        self.hardware.start()?;
        let mut writer = TableWriter::create(self.output.as_deref(), &[&self.model])?;
        let model = self.hardware.load(&self.model)?;
        let (from, to) = match (&self.between[..], model.course.times()) {
            (&[from, to], _) | ([], &[from, .., to]) => (from, to),
            _ => return Err(setting("between", "needs two times")),
        };
        let (earlier, later) = model.course.snapshots_between(from, to)?;
        let (own, other) = if self.reverse { (later, earlier) } else { (earlier, later) };
        let (Some(own_labels), Some(other_labels)) =
            (&model.annotations[own].labels, &model.annotations[other].labels)
        else {
            return Err(Error::Input(format!(
                "{}: it has no labels; fit it with --label-column",
                self.model.display()
            )));
        };
        let transitions = model.course.transitions(other_labels, from, to, self.reverse)?;

        let (direction, other_time) =
            if self.reverse { ("ancestors", "ancestor_time") } else { ("fates", "fate_time") };
        let opening = [
            direction.to_owned(),
            model.course.times()[own].to_string(),
            model.course.times()[other].to_string(),
        ];
        let (keys, cells, table) = if self.per_point {
            let annotations = &model.annotations[own];
            let cells = transitions
                .rows
                .iter()
                .map(|&row| vec![annotations.id_or_row(row), own_labels[row].clone()]);
            (
                vec![annotations.key_name(), "label"],
                cells.collect::<Vec<_>>(),
                transitions.probabilities,
            )
        } else {
            let (labels, table) = transitions.by_label(own_labels)?;
            (vec!["label"], labels.into_iter().map(|label| vec![label]).collect(), table)
        };
        writer.begin(
            &[&["direction", "time", other_time], &keys[..]].concat(),
            &transitions.labels,
            1,
            table.len(),
        )?;
        writer.write(&[table], |item, _| [&opening[..], &cells[item]].concat())?;
        writer.commit()
    }
}
