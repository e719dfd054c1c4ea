//! A linear process, as a user gives it.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most coordinates under a linear process, whose every step is cubic in them.
pub const MAX_PROCESS_DIMENSION: usize = 128;

/// dX = (AX + b)dt + Q^½dW. As JSON it is `{"drift": A, "offset": b, "noise": Q}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with drift, offset and noise")]
pub struct Process {
    /// A. By default it is zero.
    pub drift: Entries,
    /// b. By default it is zero.
    pub offset: Entries,
    /// Q, which must be symmetric and positive definite. By default it is σ²I, for the fit's ε = σ²T.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<Entries>,
}

/// A matrix or a vector of a [`Process`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, a list of numbers, or a list of rows")]
pub enum Entries {
    /// This multiple of the identity, or this number in every entry of a vector.
    Number(f64),
    /// A vector, or the diagonal of a matrix.
    List(Vec<f64>),
    /// The rows of a matrix.
    Rows(Vec<Vec<f64>>),
}

impl Default for Entries {
    fn default() -> Self {
        Self::Number(0.0)
    }
}

impl From<&DMatrix<f64>> for Entries {
    fn from(matrix: &DMatrix<f64>) -> Self {
        Self::Rows(matrix.row_iter().map(|row| row.iter().copied().collect()).collect())
    }
}

impl Entries {
    pub(super) fn matrix(&self, name: &str, dim: usize) -> Result<DMatrix<f64>> {
        match self {
            Self::Rows(rows) if rows.len() == dim && rows.iter().all(|row| row.len() == dim) => {
                finite(name, &rows.concat())
                    .map(|entries| DMatrix::from_row_slice(dim, dim, entries))
            }
            Self::Rows(_) => Err(self.misfit(name, dim)),
            _ => self.vector(name, dim).map(|diagonal| DMatrix::from_diagonal(&diagonal)),
        }
    }

    pub(super) fn vector(&self, name: &str, dim: usize) -> Result<DVector<f64>> {
        match self {
            Self::Number(number) => finite(name, &vec![*number; dim]).map(DVector::from_row_slice),
            Self::List(list) if list.len() == dim => {
                finite(name, list).map(DVector::from_row_slice)
            }
            _ => Err(self.misfit(name, dim)),
        }
    }

    fn misfit(&self, name: &str, dim: usize) -> Error {
        let shape = match self {
            Self::Rows(rows) if rows.iter().any(|row| row.len() != rows[0].len()) => {
                "has rows of unequal length".into()
            }
            Self::Rows(rows) => format!("is {} × {}", rows.len(), rows.first().map_or(0, Vec::len)),
            Self::List(list) => format!("is a list of {}", list.len()),
            Self::Number(_) => "is a number".into(),
        };
        let wanted =
            if name == "offset" { format!("a list of {dim}") } else { format!("{dim} × {dim}") };
        Error::setting(
            "process",
            format!("its {name} {shape}, but must be {wanted} for these points"),
        )
    }
}

fn finite<'a>(name: &str, entries: &'a [f64]) -> Result<&'a [f64]> {
    match entries.iter().find(|entry| entry.is_nan() || entry.abs() > 1e100) {
        Some(entry) => Err(Error::setting("process", format!("its {name} holds {entry:?}"))),
        None => Ok(entries),
    }
}
