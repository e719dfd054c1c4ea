//! What a caller says about how to read a table.

use std::path::Path;
use std::sync::Arc;

use super::table::Table;

/// How to read a table of points. The default finds the coordinates by itself.
///
/// A column goes by its name, in any case, or in a file without names by its position from 1.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The coordinates; `PC1..PC30` is a range. By default, all columns of numbers but an index,
    /// `path`, `time` and `id`.
    pub columns: Option<Vec<String>>,
    /// How a model's own points were read, which is followed where the other fields are silent.
    pub expected: Origin,
    /// Columns that are never coordinates unless `columns` says so.
    pub ignored: Vec<String>,
    /// The IDs. By default `id`, or else the first column of text whose cells differ at each time.
    pub id_column: Option<PerPoint>,
    /// Labels, such as cell types.
    pub label_column: Option<PerPoint>,
    /// Conditions, donors or replicates. The cells of a course move only within their group.
    pub group_column: Option<PerPoint>,
    /// The times. By default `time`, if there is such a column; `none` pools all rows.
    pub time_column: Option<PerPoint>,
    /// The weights of the points in every role.
    pub weight_column: Option<PerPoint>,
    /// Their weights as the start of an interval.
    pub source_weights: Option<PerPoint>,
    /// Their weights as the end of one.
    pub target_weights: Option<PerPoint>,
    /// Growth per unit of time: an interval of length Δt expects rate^Δt times its weight from a point.
    pub growth_rates: Option<PerPoint>,
    /// In AnnData, an `obsm` entry, a layer, `X` or `raw`: by default `X_pca`, or `X` if there is no
    /// `obsm`. In an .npz archive, the array.
    pub embedding: Option<String>,
    /// Whether a text table has a header. By default that is worked out.
    pub header: Option<bool>,
    /// Whether times are expected, so that a lone column such as `day` need not be named.
    pub is_course: bool,
}

/// A value for each point.
#[derive(Clone, Debug)]
pub enum PerPoint {
    /// A column, an array of the same archive, a file, or a file's column as `FILE:COLUMN`.
    Named(String),
    /// A table of one column, and perhaps an index by which its rows are matched.
    Values(Arc<Table>),
}

impl PerPoint {
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Values(_) => None,
        }
    }
}

impl From<String> for PerPoint {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

/// How the points of a model were read, so that more points for it can be read in the same way.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    /// The names of the coordinates.
    pub columns: Option<Vec<String>>,
    /// The AnnData embedding, if one was named.
    pub embedding: Option<String>,
    /// The column of times, if it is not `time`.
    pub time_column: Option<String>,
    /// The column of IDs, unless they were an index.
    pub id_column: Option<String>,
    /// The times of the snapshots of an array, if they were given.
    pub array_times: Option<Vec<f64>>,
    /// Whether the order of the data's rows is lost, so that its cells are listed snapshot after snapshot.
    #[serde(default)]
    pub is_unordered: bool,
    /// Whether its times were of single precision, and have lost the digits that widening adds.
    #[serde(default)]
    pub has_single_times: bool,
    /// What is done to its columns before their PCA.
    #[serde(default)]
    pub normalisation: Normalisation,
}

/// What is done to the columns of a table before their PCA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Normalisation {
    /// Scale each cell's counts to 10,000, and take log(1 + x)
    Counts,
    /// Take the values as they are
    #[default]
    None,
}

impl Selection {
    /// Every setting that gives a value for each point, with what a report calls it.
    pub(crate) fn per_point(&self) -> [(&'static str, Option<&PerPoint>); 8] {
        [
            ("IDs", &self.id_column),
            ("labels", &self.label_column),
            ("times", &self.time_column),
            ("weights", &self.weight_column),
            ("source weights", &self.source_weights),
            ("target weights", &self.target_weights),
            ("growth rates", &self.growth_rates),
            ("groups", &self.group_column),
        ]
        .map(|(role, setting)| (role, setting.as_ref()))
    }

    /// The names that those settings give.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.per_point().into_iter().filter_map(|(_, setting)| setting?.name())
    }

    /// The files that those settings may name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.names().flat_map(Self::files_in)
    }

    /// The files that `FILE` or `FILE:COLUMN` may name.
    pub fn files_in(name: &str) -> [&Path; 2] {
        [name, name.rsplit_once(':').map_or(name, |parts| parts.0)].map(Path::new)
    }

    pub(super) fn is_coordinate(&self, name: &str) -> bool {
        self.columns.iter().flatten().any(|column| is_same(column, name))
    }

    /// Whether a column that is no coordinate by default could play any part.
    pub(super) fn mentions(&self, name: &str) -> bool {
        let is_named = self.names().chain(["id"]).any(|own| is_same(own, name));
        is_named || self.is_coordinate(name) || self.may_hold_times(name)
    }

    /// Whether a column may hold the times.
    pub(super) fn may_hold_times(&self, name: &str) -> bool {
        let named = self.time_column.as_ref().and_then(PerPoint::name);
        let is_named =
            named.or(self.expected.time_column.as_deref()).is_some_and(|own| is_same(own, name));
        !self.is_coordinate(name) && (is_named || is_time_like(name))
    }

    /// Whether a column must keep its spelling, as the ID `007` must.
    pub(super) fn is_text_column(&self, name: &str) -> bool {
        let named = [&self.id_column, &self.label_column, &self.group_column].into_iter().flatten();
        let mut names = named.filter_map(PerPoint::name).chain(["id"]);
        !self.is_coordinate(name) && names.any(|own| is_same(own, name))
    }
}

/// Whether two names differ at most in their case.
pub(super) fn is_same(first: &str, second: &str) -> bool {
    first.chars().flat_map(char::to_lowercase).eq(second.chars().flat_map(char::to_lowercase))
}

/// A name in lower case, with nothing but its letters and digits.
pub(super) fn plain(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// Whether a column's name suggests that it holds times.
pub(super) fn is_time_like(name: &str) -> bool {
    let name = plain(name);
    ["time", "day", "timepoint", "hour", "week"].contains(&name.strip_suffix('s').unwrap_or(&name))
}

/// Whether it suggests IDs.
pub(super) fn is_id_like(name: &str) -> bool {
    ["id", "barcode", "barcodes", "cell", "cellid"].contains(&plain(name).as_str())
}
