//! Results as CSV, TSV or .npy, written a batch at a time.

use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use rayon::prelude::*;

use super::atomic::OutputFile;
use super::complaint::bad_file;
use super::npy;
use super::source::extensions;
use super::spelling::escape_formula;
use crate::cloud::default_names;
use crate::{Error, Points, Result};

/// The numbers that one task formats.
const CHUNK: usize = 1 << 13;
/// The tasks whose text is held at once.
const CHUNKS_AT_ONCE: usize = 64;

/// The format of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    /// Text, with this separator.
    Text(u8),
    /// A NumPy array of `f64`.
    Npy,
}

impl Format {
    /// The format that a path's extension names. Without a path or an extension it is CSV.
    fn of(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Text(b',')) };
        match extensions(path)[1].as_str() {
            "csv" | "" => Ok(Self::Text(b',')),
            "tsv" | "txt" => Ok(Self::Text(b'\t')),
            "npy" => Ok(Self::Npy),
            _ => Err(bad_file(path, "results are written as .csv, .tsv, .txt or .npy")),
        }
    }
}

/// Rows of numbers, with the text that tells what each row and each column is.
#[derive(Clone, Debug, PartialEq)]
pub struct Labelled {
    /// The names of the columns of text, such as `id`.
    pub key_names: Vec<&'static str>,
    /// Those columns.
    pub keys: Vec<Vec<String>>,
    /// The names of the columns of numbers.
    pub columns: Vec<String>,
    /// The numbers.
    pub values: Points,
}

impl From<Points> for Labelled {
    /// Points under the names x1, x2 and so on.
    fn from(values: Points) -> Self {
        Self {
            key_names: Vec::new(),
            keys: Vec::new(),
            columns: default_names(values.dim()),
            values,
        }
    }
}

/// A table of items, each with a row of numbers in each of one or more layers, such as times.
///
/// As text it has a line per item and layer, which opens with some labels. As .npy it has the
/// shape (items, numbers), or (layers, items, numbers) for several layers, and no labels.
pub struct TableWriter {
    /// Standard output if there is none.
    file: Option<OutputFile>,
    format: Format,
    items: usize,
    written: usize,
    header_size: u64,
}

impl TableWriter {
    /// Opens `path`, or standard output. No file among `inputs` is overwritten.
    pub fn create(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let format = Format::of(path)?;
        let file = path.map(|path| OutputFile::create(path, inputs)).transpose()?;
        Ok(Self { file, format, items: 0, written: 0, header_size: 0 })
    }

    pub(crate) fn is_text(&self) -> bool {
        self.format != Format::Npy
    }

    /// Writes the header: the names of the labels and of the numbers, or the array's shape.
    pub(crate) fn begin(
        &mut self,
        labels: &[&str],
        numbers: &[String],
        layers: usize,
        items: usize,
    ) -> Result<()> {
        let header = match self.format {
            Format::Text(separator) => {
                let names = labels.iter().copied().chain(numbers.iter().map(String::as_str));
                let mut writer =
                    csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
                let written =
                    writer.write_record(names.map(|name| escape_formula(name).into_owned()));
                written
                    .map_err(io::Error::other)
                    .and_then(|()| writer.into_inner().map_err(io::Error::other))
            }
            Format::Npy => npy::header(
                &[layers, items, numbers.len()].map(|size| size as u64)[usize::from(layers == 1)..],
            ),
        };
        if let (Format::Npy, 2.., Some(file)) = (self.format, layers, &mut self.file) {
            file.allow_seeking()?;
        }
        (self.items, self.header_size) = (items, header.as_ref().map_or(0, Vec::len) as u64);
        self.put(None, header)
    }

    /// Writes the next items. `labels` gives the cells that open the line of an item and a layer,
    /// the item counted from the start of the table.
    pub(crate) fn write(
        &mut self,
        layers: &[Points],
        labels: impl Fn(usize, usize) -> Vec<String> + Sync,
    ) -> Result<()> {
        let (first, count) = (self.written, layers.first().map_or(0, Points::len));
        self.written += count;
        let Format::Text(separator) = self.format else {
            return layers.iter().enumerate().try_for_each(|(k, layer)| {
                let offset = self.header_size + 8 * ((k * self.items + first) * layer.dim()) as u64;
                let mut offset = (layers.len() > 1).then_some(offset);
                layer.values().chunks(CHUNK * CHUNKS_AT_ONCE).try_for_each(|values| {
                    self.put(
                        offset.take(),
                        Ok(values.iter().flat_map(|value| value.to_le_bytes()).collect()),
                    )
                })
            });
        };
        let rows = (CHUNK / layers.iter().map(Points::dim).sum::<usize>().max(1)).max(1);
        let format_chunk = |start: usize| {
            let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            let mut digits = zmij::Buffer::new();
            for item in start..count.min(start + rows) {
                for (k, layer) in layers.iter().enumerate() {
                    labels(first + item, k).iter().try_for_each(|label| {
                        writer.write_field(escape_formula(label).as_bytes())
                    })?;
                    layer
                        .row(item)
                        .iter()
                        .try_for_each(|value| writer.write_field(digits.format(*value)))?;
                    writer.write_record(None::<&[u8]>)?;
                }
            }
            writer.into_inner().map_err(io::Error::other)
        };
        (0..count).step_by(rows * CHUNKS_AT_ONCE).try_for_each(|start| {
            let starts =
                (start..count.min(start + rows * CHUNKS_AT_ONCE)).into_par_iter().step_by(rows);
            let chunks: Vec<io::Result<Vec<u8>>> = starts.map(format_chunk).collect();
            chunks.into_iter().try_for_each(|chunk| self.put(None, chunk))
        })
    }

    /// Writes a whole table, and puts the file in place.
    pub fn finish(mut self, table: &Labelled) -> Result<()> {
        self.begin(&table.key_names, &table.columns, 1, table.values.len())?;
        let keys = |row: usize, _| table.keys.iter().map(|keys| keys[row].clone()).collect();
        self.write(std::slice::from_ref(&table.values), keys)?;
        self.commit()
    }

    /// Puts the finished file in place.
    pub(crate) fn commit(self) -> Result<()> {
        self.file.map_or(Ok(()), OutputFile::commit)
    }

    fn put(&mut self, offset: Option<u64>, bytes: io::Result<Vec<u8>>) -> Result<()> {
        match &mut self.file {
            Some(output) => output.write_with(|file| {
                offset.map(|offset| file.seek(SeekFrom::Start(offset))).transpose()?;
                file.write_all(&bytes?)
            }),
            None => bytes
                .and_then(|bytes| io::stdout().write_all(&bytes))
                .map_err(|cause| Error::Write { path: "standard output".into(), cause }),
        }
    }
}
