//! How readers say what is wrong with a file.

use std::fmt::Display;
use std::path::Path;

use crate::{Advice, Error};

/// What a reader returns. Its caller adds the file's name to a complaint.
pub type Reading<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An input error that names its file.
pub(crate) fn bad_file(path: &Path, reason: impl Display) -> Error {
    Error::Input(format!("{}: {reason}", path.display()))
}

/// [`bad_file`] for a reader's complaint, which keeps any remedies that it has.
pub(crate) fn in_file(path: &Path, complaint: Box<dyn std::error::Error + Send + Sync>) -> Error {
    match complaint.downcast::<Advice>() {
        Ok(advice) => Error::Unclear(Advice {
            text: format!("{}: {}", path.display(), advice.text),
            ..*advice
        }),
        Err(other) => match other.downcast_ref() {
            Some(&Error::Memory(bytes)) => Error::Memory(bytes),
            _ => bad_file(path, other),
        },
    }
}

/// Names for a message: the first dozen, and a count of the rest.
pub(crate) fn list<T: Display>(items: &[T]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<String> = items.iter().take(SHOWN).map(T::to_string).collect();
    let rest = items.len() - shown.len();
    shown.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}
