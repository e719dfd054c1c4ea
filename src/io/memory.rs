//! Tables that are already in memory, read by the same rules as files.

use std::path::Path;

use super::table::{Cells, Column, Role, Table};
use super::{Dataset, Selection, Weights, bad_file};
use crate::{Points, Result};

/// The cells of one column.
#[derive(Clone, Debug)]
pub enum ColumnValues {
    /// Numbers, with NaN for a missing one.
    Numbers(Vec<f64>),
    /// Text.
    Text(Vec<String>),
}

impl Dataset {
    /// Points without names or annotations. `name` stands for them in messages.
    pub fn from_points(name: &str, points: Points) -> Self {
        let (path, summary) = (name.into(), format!("{} unnamed", points.dim()));
        Self {
            path,
            points,
            columns: None,
            annotations: Default::default(),
            weights: None,
            times: None,
            empty_rows: Vec::new(),
            summary,
        }
    }

    /// A data frame; or, with `coordinates`, an embedding and the columns that annotate it.
    pub fn from_columns(
        name: &str,
        coordinates: Option<&Points>,
        columns: Vec<(String, ColumnValues)>,
        selection: &Selection,
    ) -> Result<Self> {
        let by_column = |points: &Points| {
            (0..points.dim()).map(|k| points.rows().map(|row| row[k]).collect()).collect()
        };
        let mut table = coordinates.map_or(Table { named: true, ..Table::default() }, |points| {
            Table::of_coordinates(by_column(points))
        });
        for (name, values) in columns {
            let role = if coordinates.is_some() { Role::Annotation } else { Role::of_name(&name) };
            let cells = match values {
                ColumnValues::Numbers(values) => Cells::numbers(values),
                ColumnValues::Text(cells) => Cells::Text(cells),
            };
            table.columns.push(Column { name, role, cells });
        }
        let path = Path::new(name);
        if let Some(column) = table.columns.iter().find(|column| column.cells.len() != table.rows())
        {
            return Err(bad_file(
                path,
                format!(
                    "{} has {} values for {} points",
                    column.name,
                    column.cells.len(),
                    table.rows()
                ),
            ));
        }
        let weights = selection.weights.as_ref().and_then(Weights::column);
        Self::from_table(path, &table, selection, weights).map_err(|reason| bad_file(path, reason))
    }
}
