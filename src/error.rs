//! What can go wrong, sorted by who can put it right.

use std::path::PathBuf;

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The points, weights or file cannot be used. The message names the cause.
    #[error("{0}")]
    Input(String),
    /// A setting is out of range, or does not suit the data or another setting.
    #[error("{name}: {reason}")]
    Setting {
        /// The setting, as the command line spells it without the dashes.
        name: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// The fit did not reach its tolerance. The message gives the error reached and what to try.
    #[error("{0}")]
    NotConverged(String),
    /// A result could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// Where it was going.
        path: PathBuf,
        /// What the operating system said.
        cause: std::io::Error,
    },
}

impl Error {
    pub(crate) fn setting(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Setting { name, reason: reason.into() }
    }
}

/// Passes `value` through if it lies in `range`, which NaN never does.
pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    range: std::ops::RangeInclusive<f64>,
) -> Result<f64> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (low, high) = range.into_inner();
    Err(Error::setting(name, format!("must lie between {low:?} and {high:?}, but is {value:?}")))
}

/// Passes `count` through if it lies between 1 and `limit`.
pub(crate) fn check_count(name: &'static str, count: usize, limit: usize) -> Result<usize> {
    if (1..=limit).contains(&count) {
        return Ok(count);
    }
    Err(Error::setting(name, format!("must lie between 1 and {limit}, but is {count}")))
}
