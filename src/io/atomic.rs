//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use super::complaint::bad_file;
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
    delivery: Delivery,
}

/// How the bytes get from the open file to the destination.
enum Delivery {
    /// They are there: it is a device, a pipe or an open descriptor.
    Direct,
    /// The temporary file takes the destination's name.
    Rename { temporary: PathBuf, destination: PathBuf },
    /// They are copied to a destination that cannot seek.
    Copy(File),
}

/// Where a path leads, through any symbolic links.
enum Destination {
    /// This need not exist yet.
    Path(PathBuf),
    /// A descriptor of this process, as behind /dev/stdout.
    Descriptor(i32),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        /// As in Linux.
        const MAX_LINKS: usize = 40;
        let descriptors = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"]
            .map(|path| fs::canonicalize(path).ok());
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { break };
            let directory = fs::canonicalize(directory)?;
            let number = name.to_str().and_then(|name| name.parse().ok());
            if let Some(number) =
                number.filter(|_| descriptors.iter().flatten().any(|it| *it == directory))
            {
                return Ok(Self::Descriptor(number));
            }
            match fs::read_link(&path) {
                Ok(target) => path = directory.join(target),
                Err(_) => return Ok(Self::Path(directory.join(name))),
            }
        }
        // A loop of links or a directory, for which the system has the words.
        Err(File::options()
            .write(true)
            .open(&path)
            .err()
            .unwrap_or(io::ErrorKind::InvalidFilename.into()))
    }
}

/// Opening a descriptor's path would start a second position in its file, or empty the file.
#[cfg(unix)]
fn duplicate(descriptor: i32) -> io::Result<File> {
    use std::os::fd::FromRawFd;
    // SAFETY: `fcntl` checks the number, and returns a new descriptor that nothing else owns.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) } {
        -1 => Err(io::ErrorKind::InvalidInput.into()),
        copy => Ok(unsafe { File::from_raw_fd(copy) }),
    }
}

#[cfg(not(unix))]
fn duplicate(_: i32) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

impl OutputFile {
    /// Begins the file. Call it before long work, so that a bad path is refused at once.
    ///
    /// # Errors
    /// If `path` is one of `inputs`, is a directory or is read-only, or its directory cannot be written.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let own = fs::canonicalize(path).ok();
        if own.is_some() && inputs.iter().any(|input| fs::canonicalize(input).ok() == own) {
            return Err(bad_file(path, "it is an input too; choose another name for the output"));
        }
        let refuse = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => {
                bad_file(path, "it cannot be written: its directory does not exist")
            }
            kind => bad_file(path, format!("it cannot be written: {kind}")),
        };
        let direct = |file: io::Result<File>| {
            Ok(Self {
                file: file.map_err(refuse)?,
                path: path.to_owned(),
                delivery: Delivery::Direct,
            })
        };
        let destination = match Destination::of(path).map_err(refuse)? {
            Destination::Descriptor(number) => return direct(duplicate(number)),
            Destination::Path(destination) => destination,
        };
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file())
            || path.to_string_lossy().ends_with('/')
        {
            return direct(File::create(path));
        }
        if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
            return Err(refuse(io::ErrorKind::PermissionDenied.into()));
        }
        let directory = destination.parent().unwrap_or(Path::new("."));
        let mut files = unfinished();
        // Unlike tempfile's own files, which are private, this one gets the usual permissions.
        let staged = tempfile::Builder::new()
            .prefix(".hbridge-")
            .make_in(directory, |path| File::create_new(path));
        let (file, temporary) = staged.map_err(refuse)?.into_parts();
        existing
            .map_or(Ok(()), |existing| file.set_permissions(existing.permissions()))
            .map_err(refuse)?;
        let delivery = Delivery::Rename { temporary: temporary.to_path_buf(), destination };
        files.push(temporary);
        Ok(Self { file, path: path.to_owned(), delivery })
    }

    /// Whether `path` leads to this process's standard output.
    pub fn is_standard_output(path: &Path) -> bool {
        matches!(Destination::of(path), Ok(Destination::Descriptor(1)))
    }

    /// Call this before writing anything out of order, which a pipe or a file that is appended to would garble.
    pub(super) fn allow_seeking(&mut self) -> Result<()> {
        if matches!(self.delivery, Delivery::Direct) {
            let spool = tempfile::tempfile().map_err(|cause| self.failure(cause))?;
            self.delivery = Delivery::Copy(std::mem::replace(&mut self.file, spool));
        }
        Ok(())
    }

    /// Lends the file to `write`, and names it in any error.
    pub fn write_with(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        write(&mut self.file).map_err(|cause| self.failure(cause))
    }

    /// Puts the finished file in place.
    pub fn commit(mut self) -> Result<()> {
        let delivered = match &mut self.delivery {
            Delivery::Direct => Ok(()),
            Delivery::Rename { temporary, destination } => {
                self.file.sync_data().and_then(|()| fs::rename(temporary, destination))
            }
            Delivery::Copy(stream) => {
                self.file.rewind().and_then(|()| io::copy(&mut self.file, stream)).map(drop)
            }
        };
        delivered.map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Write { path: self.path.clone(), cause }
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Delivery::Rename { temporary, .. } = &self.delivery {
            unfinished().retain(|file| **file != **temporary);
        }
    }
}
