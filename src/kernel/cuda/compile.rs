//! Machine code for the kernels, from NVRTC or from the cache on disk.
//!
//! It is machine code and not PTX, because a driver may be too old for the PTX of a newer NVRTC.

use std::ffi::{CStr, CString};
use std::io::Write;

use cudarc::nvrtc::{result, sys};

use super::launch::{Outcome, SOURCE, Variant};

pub(super) fn is_nvrtc_present() -> bool {
    // SAFETY: this only tries to load NVIDIA's library. Any other call would panic without it.
    unsafe { sys::is_culib_present() }
}

/// The machine code of a variant for an architecture such as 90, and the compiler's log.
pub(super) fn compile(variant: Variant, architecture: i32) -> Outcome<(Vec<u8>, String)> {
    if !is_nvrtc_present() {
        return Err(
            "NVRTC was not found: install the CUDA toolkit or the wheel nvidia-cuda-nvrtc-cu12, \
                    and put the directory of libnvrtc on the library path"
                .into(),
        );
    }
    let mut options =
        vec![format!("--gpu-architecture=sm_{architecture}"), "--ptxas-options=-v".into()];
    options.extend(variant.definitions());
    let source = CString::new(SOURCE).map_err(|cause| cause.to_string())?;
    let program =
        result::create_program(&source, None).map_err(|cause| format!("NVRTC failed: {cause}"))?;
    // SAFETY: the program is live until the last line, and the buffer has the size that NVRTC gave.
    unsafe {
        let compiled = result::compile_program(program, &options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
        });
        let log = result::get_program_log(program)
            .map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
        let (log, _) = (log.unwrap_or_default(), result::destroy_program(program));
        compiled
            .map_err(|cause| format!("NVRTC cannot compile for sm_{architecture}: {cause} {log}"))
            .map(|code| (code, log))
    }
}

/// Like [`compile`], through the user's cache directory. A cache that fails only costs time.
pub(super) fn cached(variant: Variant, architecture: i32) -> Outcome<Vec<u8>> {
    let directory = dirs::cache_dir().map(|cache| cache.join("hermite-bridge"));
    let name =
        format!("{:08x}-{variant}-sm{architecture}.cubin", crc32fast::hash(SOURCE.as_bytes()));
    let stored = directory.as_ref().and_then(|directory| std::fs::read(directory.join(&name)).ok());
    if let Some((code, checksum)) = stored.as_ref().and_then(|bytes| bytes.split_last_chunk())
        && crc32fast::hash(code).to_le_bytes() == *checksum
    {
        return Ok(code.to_vec());
    }
    let (code, _) = compile(variant, architecture)?;
    let store = |directory: std::path::PathBuf| -> std::io::Result<()> {
        std::fs::create_dir_all(&directory)?;
        let mut file = tempfile::NamedTempFile::new_in(&directory)?;
        file.write_all(&[&code[..], &crc32fast::hash(&code).to_le_bytes()].concat())?;
        Ok(file.persist(directory.join(&name)).map(drop)?)
    };
    let _ = directory.map(store);
    Ok(code)
}
