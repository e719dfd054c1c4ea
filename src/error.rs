//! What can go wrong, sorted by who can put it right.

use std::fmt;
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
    /// The input can be used once a setting says how. The advice names that setting.
    #[error("{0}")]
    Unclear(Advice),
    /// A setting is out of range, or does not suit the data or another setting.
    #[error("{name}: {reason}")]
    Setting {
        /// The setting, in lower case with hyphens. Each front end spells it in its own way.
        name: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// The fit did not reach its tolerance. The message gives the error reached and what to try.
    #[error("{0}")]
    NotConverged(String),
    /// The job needs this many more bytes than the process can have.
    #[error("out of memory: it needs about {} MB more", .0 >> 20)]
    Memory(usize),
    /// The GPU gave results that the CPU did not bear out.
    #[error("the GPU's results disagree with the CPU's on this job's own rows")]
    Mismatch,
    /// Its [`Cancellation`](crate::Cancellation) was set.
    #[error("it was cancelled")]
    Cancelled,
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
    /// The error that a problem of ours handed to one of argmin's solvers, which add none of their own.
    pub(crate) fn of_solver(error: argmin::core::Error) -> Self {
        error.downcast().unwrap_or_else(|other| Self::NotConverged(other.to_string()))
    }
}

/// A message, and the settings that would deal with it. Each front end spells those in its own way.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// What is the matter.
    pub text: String,
    /// The alternatives.
    pub remedies: Vec<Remedy>,
}

/// A setting to pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    /// The setting, in lower case with hyphens.
    pub name: &'static str,
    /// What to set it to.
    pub value: Value,
    /// What that does, such as "to pool them". It may be empty.
    pub purpose: &'static str,
}

/// The value of a [`Remedy`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The user must choose it.
    Open,
    /// One word or number.
    One(String),
    /// Several.
    List(Vec<String>),
    /// Labels, each with a number that the user must choose.
    Labels(Vec<String>),
    /// Yes or no.
    Flag(bool),
}

impl From<&str> for Value {
    fn from(word: &str) -> Self {
        Self::One(word.into())
    }
}

impl Advice {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), remedies: Vec::new() }
    }

    pub(crate) fn pass(
        mut self,
        name: &'static str,
        value: impl Into<Value>,
        purpose: &'static str,
    ) -> Self {
        self.remedies.push(Remedy { name, value: value.into(), purpose });
        self
    }

    /// The message, with each setting and its value as `spell` writes them.
    pub fn spelled(&self, spell: impl Fn(&str, &Value) -> String) -> String {
        let remedy = |Remedy { name, value, purpose }: &Remedy| {
            format!("{} {purpose}", spell(name, value)).trim_end().to_owned()
        };
        match self.remedies.iter().map(remedy).collect::<Vec<_>>().join(", or ") {
            remedies if remedies.is_empty() => self.text.clone(),
            remedies => format!("{}; pass {remedies}", self.text),
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.spelled(|name, value| match value {
            Value::Open => name.into(),
            Value::One(word) => format!("{name} {word}"),
            Value::List(words) => format!("{name} {}", words.join(",")),
            Value::Labels(labels) => format!("{name} for {}", labels.join(", ")),
            Value::Flag(flag) => format!("{name} {flag}"),
        }))
    }
}

impl std::error::Error for Advice {}

impl Error {
    /// Refuses a job for which the system will not set so many `bytes` aside. An allocation that fails later aborts.
    pub fn check_memory(bytes: usize) -> Result<()> {
        let mut room = Vec::<u8>::new();
        // Freeing a small block would change how malloc serves later ones.
        if bytes > 64 << 20 {
            room.try_reserve_exact(bytes).map_err(|_| Self::Memory(bytes))?;
        }
        std::hint::black_box(room);
        Ok(())
    }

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
