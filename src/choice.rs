//! Settings that take one of a few words.

use strum::{EnumMessage, VariantArray};

use crate::{Error, Result};

/// An enumeration whose values have a word each, such as `log-hermite`, and a line of help.
pub trait Choice: Copy + Into<&'static str> + VariantArray + EnumMessage {
    /// Every value, with its word and its help.
    fn choices() -> impl Iterator<Item = (Self, &'static str, Option<&'static str>)> {
        Self::VARIANTS.iter().map(|&value| (value, value.into(), value.get_documentation()))
    }

    /// The value that `word` stands for, or why there is none.
    fn of_word(word: &str) -> std::result::Result<Self, String> {
        let found = Self::choices().find(|choice| choice.1 == word.replace('_', "-"));
        found.map(|choice| choice.0).ok_or_else(|| {
            let words: Vec<&str> = Self::choices().map(|choice| choice.1).collect();
            format!("must be one of {}, but is {word:?}", words.join(", "))
        })
    }

    /// The same, for the setting `name`.
    fn choose(name: &'static str, word: &str) -> Result<Self> {
        Self::of_word(word).map_err(|reason| Error::setting(name, reason))
    }
}

impl<T: Copy + Into<&'static str> + VariantArray + EnumMessage> Choice for T {}
