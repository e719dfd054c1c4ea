//! Where tables come from.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::complaint::Reading;
use super::selection::Selection;
use super::table::{MAX_BYTES, Table, unpacked_limit};
use super::{foreign, h5ad, npy, parts, text};

/// A file, or anything else that can give a table.
pub trait Source: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &Path;

    /// Its columns, or at least those that `selection` may need.
    fn table(&self, selection: &Selection) -> Reading<Table>;
}

impl Source for PathBuf {
    fn name(&self) -> &Path {
        self
    }

    /// Reads the format that the extension names. Any unknown extension means text.
    fn table(&self, selection: &Selection) -> Reading<Table> {
        foreign::check_name(self)?;
        let read = || match extensions(self) {
            [_, last] if last == "npy" => npy::read(self),
            [_, last] if last == "npz" => npy::read_archive(self, selection),
            [_, last] if last == "h5ad" => h5ad::read(self, selection),
            both if is_parquet(&both) || self.is_dir() => parts::read(self, selection),
            _ => text::parse(&text_of(self)?, selection),
        };
        // The decoders of the binary formats panic on some damaged files.
        std::panic::catch_unwind(read)
            .unwrap_or_else(|_| Err("it is damaged, and cannot be decoded".into()))
    }
}

/// A file of values for `count` points. Unlike a table of points, it need hold no number.
pub(super) fn side_table(path: &Path, count: usize, selection: &Selection) -> Reading<Table> {
    let is_binary = |names: [String; 2]| {
        is_parquet(&names) || ["npy", "npz", "h5ad"].contains(&names[1].as_str())
    };
    foreign::check_name(path)?;
    if is_binary(extensions(path)) {
        return path.to_owned().table(selection);
    }
    text::parse_values(&text_of(path)?, selection, count)
}

/// The IDs in a file of text, one to a line.
pub fn read_ids(path: &Path) -> crate::Result<Vec<String>> {
    let text = text_of(path).map_err(|complaint| super::complaint::in_file(path, complaint))?;
    let lines = text.lines().map(|line| line.trim().trim_matches('"').to_owned());
    Ok(lines.filter(|line| !line.is_empty()).collect())
}

/// The last two extensions of a file's name, in lower case.
pub(super) fn extensions(path: &Path) -> [String; 2] {
    let stem = Path::new(path.file_stem().unwrap_or_default());
    [stem, path].map(|name| name.extension().unwrap_or_default().to_string_lossy().to_lowercase())
}

/// pandas's own example is `df.parquet.gzip`.
fn is_parquet([inner, last]: &[String; 2]) -> bool {
    ["parquet", "pq"].contains(&last.as_str())
        || (inner == "parquet" && !["csv", "tsv", "txt"].contains(&last.as_str()))
}

/// The text of a file, which may be packed, with line feeds for line endings.
fn text_of(path: &Path) -> Reading<String> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(
            format!("it is past the limit of {MAX_BYTES} bytes for text; save it as .npy").into()
        );
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if ["gz", "gzip", "bgz"].contains(&extensions(path)[1].as_str()) {
        bytes = unpack(&bytes)?;
    }
    let text = text::decode(&bytes)?;
    foreign::check_text(&text).map(|()| text)
}

/// Measures before it keeps anything, so that an oversized file costs no memory.
fn unpack(packed: &[u8]) -> Reading<Vec<u8>> {
    let limit = unpacked_limit(packed.len() as u64);
    let size = io::copy(&mut MultiGzDecoder::new(packed).take(limit + 1), &mut io::sink())
        .map_err(|cause| format!("it is cut off or not gzip data: {cause}"))?;
    if size > limit {
        return Err(
            format!("it unpacks to more than the limit of {limit} bytes; unpack it first").into()
        );
    }
    let mut bytes = Vec::with_capacity(size as usize);
    MultiGzDecoder::new(packed).read_to_end(&mut bytes)?;
    Ok(bytes)
}
