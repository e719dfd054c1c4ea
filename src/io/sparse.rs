//! Results that may be sparse: as tables, or as SciPy's sparse .npz.

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::atomic::OutputFile;
use super::source::extensions;
use super::write::TableWriter;
use crate::cloud::{Matrix, Sparse};
use crate::{Error, Points, Result};

/// The rows whose text is held at once.
const BATCH: usize = 256;

/// The mass between the points of two snapshots.
#[derive(Clone, Debug, PartialEq)]
pub struct Coupling {
    /// A row for each earlier point and a column for each later one, in the order of their data.
    pub masses: Sparse,
    /// The IDs of both; or without IDs, their rows from 0.
    pub ids: [Vec<String>; 2],
}

/// Where a [`Coupling`] or a [`Matrix`] goes.
pub enum SparseWriter {
    /// A table.
    Text(TableWriter),
    /// What `scipy.sparse.load_npz` reads.
    Archive(OutputFile),
}

impl SparseWriter {
    /// Opens `path`, or standard output. No file among `inputs` is overwritten.
    pub fn create(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        match path.map(|path| (path, extensions(path)[1].clone())) {
            Some((path, kind)) if kind == "npz" => {
                OutputFile::create(path, inputs).map(Self::Archive)
            }
            _ => TableWriter::create(path, inputs).map(Self::Text),
        }
    }

    fn archive(mut file: OutputFile, matrix: Sparse) -> Result<()> {
        file.allow_seeking()?;
        file.write_with(|file| archive(matrix, file))?;
        file.commit()
    }

    /// Writes a row for each of the matrix's, under its number as the `path`, and puts the file in place.
    pub fn finish_matrix(self, matrix: Matrix, columns: &[String]) -> Result<()> {
        let (count, width) = matrix.shape();
        let (mut writer, matrix) = match (self, matrix) {
            (Self::Text(writer), matrix) => (writer, matrix),
            (Self::Archive(file), Matrix::Sparse(sparse)) => return Self::archive(file, sparse),
            _ => {
                return Err(Error::setting(
                    "output",
                    ".npz is for sparse values; write these as .npy or .csv",
                ));
            }
        };
        writer.begin(&["path"], columns, 1, count)?;
        for rows in Vec::from_iter(0..count).chunks(BATCH) {
            let batch = Points::computed(width, matrix.select_rows(rows).into_values());
            writer.write(&[batch], |path, _| vec![path.to_string()])?;
        }
        writer.commit()
    }

    /// Writes rows of source, target and mass, and puts the file in place.
    pub fn finish(self, Coupling { masses, ids }: Coupling) -> Result<()> {
        let mut writer = match self {
            Self::Text(writer) if writer.is_text() => writer,
            Self::Text(_) => {
                return Err(Error::setting(
                    "output",
                    "a coupling is written as .csv, .tsv, .txt or .npz",
                ));
            }
            Self::Archive(file) => return Self::archive(file, masses),
        };
        writer.begin(&["source", "target"], &["mass".into()], 1, 0)?;
        let mut done = 0;
        for first in (0..ids[0].len()).step_by(BATCH) {
            let rows = first..ids[0].len().min(first + BATCH);
            let (pairs, values): (Vec<_>, Vec<f64>) = rows
                .flat_map(|row| masses.row(row).map(move |(column, mass)| ([row, column], mass)))
                .unzip();
            let keys = |item: usize, _| {
                (0..2).map(|side| ids[side][pairs[item - done][side]].clone()).collect()
            };
            writer.write(&[Points::computed(1, values)], keys)?;
            done += pairs.len();
        }
        writer.commit()
    }
}

fn archive(matrix: Sparse, file: impl Write + io::Seek) -> io::Result<()> {
    fn put<T: npyz::Serialize, W: Write + io::Seek>(
        zip: &mut ZipWriter<W>,
        (name, dtype): (&str, &str),
        shape: &[u64],
        values: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(format!("{name}.npy"), options.large_file(true))?;
        let dtype = npyz::DType::Plain(dtype.parse().map_err(io::Error::other)?);
        let mut buffer = io::BufWriter::new(zip);
        let mut array =
            npyz::WriteOptions::new().dtype(dtype).shape(shape).writer(&mut buffer).begin_nd()?;
        array.extend(values)?;
        array.finish().and_then(|()| buffer.flush())
    }
    let ((rows, columns), (starts, indices, values)) = (matrix.shape(), matrix.into_parts());
    let (mut zip, count) = (ZipWriter::new(file), values.len() as u64);
    put(&mut zip, ("format", "|S3"), &[], [b"csr".to_vec()].into_iter())?;
    put(&mut zip, ("_is_array", "|b1"), &[], [true].into_iter())?;
    put(&mut zip, ("shape", "<i8"), &[2], [rows as i64, columns as i64].into_iter())?;
    put(
        &mut zip,
        ("indptr", "<i4"),
        &[starts.len() as u64],
        starts.into_iter().map(|it| it as i32),
    )?;
    put(&mut zip, ("indices", "<i4"), &[count], indices.into_iter().map(|it| it as i32))?;
    put(&mut zip, ("data", "<f8"), &[count], values.into_iter())?;
    Ok(zip.finish().map(drop)?)
}
