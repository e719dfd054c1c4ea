//! Code that the driver accepts, from the cache on disk or from one of the compilers.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::driver::failure;
use super::nvrtc::{Nvrtc, Target};
use crate::Result;

pub(super) struct Compilers {
    pub all: Vec<Nvrtc>,
    /// A cache that fails only costs time.
    pub cache: Option<PathBuf>,
}

/// Which compiler to try for what, given the architectures that each knows. Machine code comes first,
/// because a driver may be too old for the PTX of a newer NVRTC.
pub(super) fn attempts(known: &[&[i32]], architecture: i32) -> Vec<(usize, Target)> {
    let target =
        |known: &[i32]| match known.iter().copied().filter(|&it| it <= architecture).max()? {
            nearest if nearest == architecture => Some(Target::Machine(nearest)),
            nearest => Some(Target::Ptx(nearest)),
        };
    let mut attempts: Vec<_> =
        known.iter().enumerate().filter_map(|(k, known)| Some((k, target(known)?))).collect();
    attempts.sort_by_key(|attempt| matches!(attempt.1, Target::Ptx(_)));
    attempts
}

impl Compilers {
    pub fn find() -> Self {
        Self {
            all: Nvrtc::all(),
            cache: dirs::cache_dir().map(|cache| cache.join("hermite-bridge")),
        }
    }

    /// What `load` makes of the first code for `source` that it accepts.
    pub fn load<T>(
        &self,
        source: &str,
        architecture: i32,
        load: impl Fn(Vec<u8>) -> Result<T>,
    ) -> Result<T> {
        let known: Vec<&[i32]> = self.all.iter().map(|it| &it.architectures[..]).collect();
        let attempts = attempts(&known, architecture);
        let file = |&(k, target): &(usize, Target)| {
            let ((major, minor), hash) = (self.all[k].version, crc32fast::hash(source.as_bytes()));
            Some(self.cache.as_ref()?.join(format!("{hash:08x}-nvrtc{major}.{minor}-{target}")))
        };
        let cached = attempts.iter().find_map(|attempt| load(fetch(&file(attempt)?)?).ok());
        let mut outcome = cached.ok_or_else(|| failure(format!(
            "no NVRTC for compute capability {}.{} was found: install the CUDA toolkit, or the wheel \
             nvidia-cuda-nvrtc-cu12, and outside Python put the directory of its library on the library path",
            architecture / 10,
            architecture % 10
        )));
        for attempt @ &(k, target) in &attempts {
            outcome = outcome.or_else(|_| {
                let (code, _) = self.all[k].compile(source, target)?;
                load(code.clone()).inspect(|_| drop(file(attempt).map(|file| store(&file, &code))))
            });
        }
        outcome
    }
}

fn fetch(file: &Path) -> Option<Vec<u8>> {
    let bytes = std::fs::read(file).ok()?;
    let (code, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(code).to_le_bytes() == *checksum).then(|| code.to_vec())
}

fn store(file: &Path, code: &[u8]) -> std::io::Result<()> {
    let directory = file.parent().unwrap_or(file);
    std::fs::create_dir_all(directory)?;
    let mut temporary = tempfile::NamedTempFile::new_in(directory)?;
    temporary.write_all(&[code, &crc32fast::hash(code).to_le_bytes()].concat())?;
    Ok(temporary.persist(file).map(drop)?)
}
