//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use super::bad_file;
use crate::{Error, Result};

/// The temporary files of all outputs that are still being written. Dropping one deletes it.
static UNFINISHED: Mutex<Vec<TempPath>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<TempPath>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deletes every unfinished output, and then runs `exit` while no other can begin: for Ctrl-C.
pub fn discard_unfinished_files(exit: impl FnOnce()) {
    let mut files = unfinished();
    files.clear();
    exit();
}

/// A file that is written beside its destination, and takes its place on [`OutputFile::commit`].
pub struct OutputFile {
    file: File,
    path: PathBuf,
    /// The temporary name and the true destination. A device or a pipe is written directly.
    staging: Option<(PathBuf, PathBuf)>,
}

impl OutputFile {
    /// Begins the file. Call it before long work, so that a bad path is refused at once.
    ///
    /// # Errors
    /// If `path` is one of `inputs`, is a directory or is read-only, or its directory cannot be written.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        // A symbolic link is written through, as other programs do.
        let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if inputs
            .iter()
            .any(|input| fs::canonicalize(input).is_ok_and(|input| input == destination))
        {
            return Err(bad_file(path, "it is an input too; choose another name for the output"));
        }
        let refuse =
            |cause: io::Error| bad_file(path, format!("it cannot be written: {}", cause.kind()));
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file())
            || path.to_string_lossy().ends_with('/')
        {
            return Ok(Self {
                file: File::create(path).map_err(refuse)?,
                path: path.to_owned(),
                staging: None,
            });
        }
        if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
            return Err(refuse(io::ErrorKind::PermissionDenied.into()));
        }
        let directory = destination
            .parent()
            .filter(|parent| *parent != Path::new(""))
            .unwrap_or(Path::new("."));
        let mut files = unfinished();
        // Unlike tempfile's own files, which are private, this one gets the usual permissions.
        let staged = tempfile::Builder::new()
            .prefix(".hbridge-")
            .make_in(directory, |path| File::create_new(path));
        let (file, temporary) = staged.map_err(refuse)?.into_parts();
        existing
            .map_or(Ok(()), |existing| file.set_permissions(existing.permissions()))
            .map_err(refuse)?;
        let staging = Some((temporary.to_path_buf(), destination));
        files.push(temporary);
        Ok(Self { file, path: path.to_owned(), staging })
    }

    /// Lends the file to `write`, and names it in any error.
    pub fn write_with(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        write(&mut self.file).map_err(|cause| Error::Write { path: self.path.clone(), cause })
    }

    /// Puts the finished file in place.
    pub fn commit(mut self) -> Result<()> {
        let Some((temporary, destination)) = self.staging.clone() else { return Ok(()) };
        self.write_with(|file| file.sync_data().and_then(|()| fs::rename(temporary, destination)))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Some((temporary, _)) = &self.staging {
            unfinished().retain(|file| **file != **temporary);
        }
    }
}
