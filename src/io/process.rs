//! A reference process as JSON.

use std::io::Read;
use std::path::Path;

use super::complaint::{Reading, bad_file};
use crate::{Error, Motion, Process, Result};

/// Far more than the largest process takes.
const MAX_BYTES: u64 = 1 << 23;

impl Motion {
    /// What a user means by `learn`, `brownian`, the path of a JSON file, or such a file's text.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "learn" => Ok(Self::Learned),
            "brownian" => Ok(Self::Brownian),
            text if text.trim_start().starts_with('{') => {
                parse(text).map_err(|cause| Error::setting("process", cause.to_string()))
            }
            path => read(path.as_ref()).map_err(|cause| bad_file(path.as_ref(), cause)),
        }
    }
}

fn read(path: &Path) -> Reading<Motion> {
    let file = std::fs::File::open(path)
        .map_err(|cause| format!("{cause}; a process is a JSON file, or the word learn"))?;
    let mut bytes = Vec::new();
    if file.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES {
        return Err("it is too large for a process".into());
    }
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}

fn parse(text: &str) -> Reading<Motion> {
    const FORM: &str =
        r#"a process looks like {"drift": [[0, -1], [1, 0]], "offset": [0, 0], "noise": 0.1}"#;
    // serde would also take a bare list as the three fields in turn.
    let process = serde_json::from_str::<serde_json::Map<_, _>>(text)
        .and_then(|_| serde_json::from_str::<Process>(text));
    Ok(Motion::Linear(process.map_err(|cause| format!("{cause}; {FORM}"))?))
}
