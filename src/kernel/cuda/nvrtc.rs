//! NVIDIA's run-time compilers. Several may be installed, and each knows only some architectures, so they
//! are loaded here: cudarc would take the first that it finds.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use libloading::Library;

use super::driver::failure;
use crate::{Device, Result};

/// The library's names, newest first. All minor versions of a release share one.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"],
    false => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"],
};

static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

impl Device {
    /// Looks for NVRTC in `directory`, before the library path. It counts until a GPU is first used.
    pub fn find_nvrtc_in(directory: impl Into<PathBuf>) {
        DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner).push(directory.into());
    }

    /// The major and minor version of each NVRTC that is found.
    pub fn nvrtc_versions() -> Vec<(i32, i32)> {
        Nvrtc::all().iter().map(|it| it.version).collect()
    }
}

/// Machine code for one architecture, or PTX, which the driver finishes for that or any later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Machine(i32),
    Ptx(i32),
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Machine(architecture) => write!(formatter, "sm_{architecture}"),
            Self::Ptx(architecture) => write!(formatter, "compute_{architecture}"),
        }
    }
}

pub(super) struct Nvrtc {
    library: &'static Library,
    pub version: (i32, i32),
    pub architectures: Vec<i32>,
}

type Handle = *mut c_void;

/// Calls a function of nvrtc.h, each of which returns zero for success.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $kind:ty),*) => {
        $library.get::<unsafe extern "C" fn($($kind),*) -> c_int>($name.as_bytes()).ok()
            .filter(|function| function($($argument),*) == 0).map(drop)
    };
}

/// # Safety
/// It runs the library's initialisers.
unsafe fn load(path: &OsStr) -> Option<&'static Library> {
    // SAFETY: the caller's promise. NVRTC is not made to be unloaded.
    Some(Box::leak(Box::new(unsafe { Library::new(path) }.ok()?)))
}

/// NVRTC asks for its built-ins by their bare name, which finds them in a directory of its own only if
/// they are loaded already.
fn load_builtins(directory: &Path) {
    for file in directory.read_dir().into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if name.contains("nvrtc-builtins") && !name.contains(".alt.") {
            // SAFETY: it is NVIDIA's library.
            unsafe { load(file.path().as_os_str()) };
        }
    }
}

impl Nvrtc {
    /// One of each version.
    pub fn all() -> Vec<Self> {
        let mut directories = DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner).clone();
        directories.iter().for_each(|directory| load_builtins(directory));
        directories.push(PathBuf::new());
        let mut all: Vec<Self> = Vec::new();
        for path in directories.iter().flat_map(|it| NAMES.iter().map(|name| it.join(name))) {
            all.extend(
                Self::open(&path).filter(|new| all.iter().all(|it| it.version != new.version)),
            );
        }
        all
    }

    fn open(path: &Path) -> Option<Self> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: it is NVIDIA's library, the types are its header's, and the list has the length that it gave.
        unsafe {
            let library = load(path.as_os_str())?;
            call!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)?;
            call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
            let mut architectures = vec![0; count as usize];
            call!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int)?;
            Some(Self { library, version: (major, minor), architectures })
        }
    }

    /// The code, and the compiler's log.
    pub fn compile(&self, source: &str, target: Target) -> Result<(Vec<u8>, String)> {
        let text = |text: String| CString::new(text).map_err(failure);
        let (source, architecture) =
            (text(source.into())?, text(format!("--gpu-architecture={target}"))?);
        // With the assembler's report, the log tells of any spills. NVRTC 11 defaults to an older C++.
        let options =
            [architecture.as_ptr(), c"--std=c++17".as_ptr(), c"--ptxas-options=-v".as_ptr()];
        let (library, mut program): (_, Handle) = (self.library, null_mut());
        // SAFETY: the types are the header's, the program is live until the last line, and each buffer has
        // the size that NVRTC gave.
        let (code, log) = unsafe {
            call!(library, "nvrtcCreateProgram", &mut program => *mut Handle, source.as_ptr() => *const c_char,
                null() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void);
            let fetch = |part: &str| {
                let mut size = 0;
                call!(library, format!("nvrtcGet{part}Size"), program => Handle, &mut size => *mut usize)?;
                let mut bytes = vec![0u8; size];
                call!(library, format!("nvrtcGet{part}"), program => Handle, bytes.as_mut_ptr() => *mut u8)?;
                Some(bytes)
            };
            let code = call!(library, "nvrtcCompileProgram", program => Handle, options.len() as c_int => c_int, options.as_ptr() => *const *const c_char)
                .and_then(|()| fetch(if matches!(target, Target::Ptx(_)) { "PTX" } else { "CUBIN" }));
            let log = fetch("ProgramLog").unwrap_or_default();
            call!(library, "nvrtcDestroyProgram", &mut program => *mut Handle);
            (code, log)
        };
        let log =
            CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        let (major, minor) = self.version;
        let code = code.ok_or_else(|| {
            failure(format!("NVRTC {major}.{minor} cannot compile for {target}: {log}"))
        })?;
        Ok((code, log))
    }
}
