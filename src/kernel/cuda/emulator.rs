//! The kernels' own source, compiled for the host under kernels/host/shim.h: a GPU for tests.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Mutex;

use libloading::Library;

use super::launch::{Arguments, Driver, Launch, Memory, Outcome, SOURCE, Variant};

/// Words around each allocation. They, and all that is not yet written, read as NaN.
const GUARD: usize = 512;
const POISON: u64 = u64::MAX;
const MEMORY_BYTES: usize = 1 << 26;

thread_local! {
    /// Copies back to the host, for a test that expects few.
    pub(super) static READS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

#[derive(Default)]
pub(super) struct Emulator {
    libraries: Mutex<HashMap<Variant, &'static Library>>,
}

fn build(variant: Variant) -> &'static Library {
    let directory = tempfile::tempdir().unwrap();
    let (source, library) =
        (directory.path().join("kernels.cpp"), directory.path().join("kernels.so"));
    let exports = "EXPORT(sweep) EXPORT(merge) EXPORT(draw) EXPORT(place) EXPORT(advance)";
    let layout = format!(
        "static_assert(sizeof(Arguments) == {}, \"the twins differ\");",
        size_of::<Arguments>()
    );
    std::fs::write(
        &source,
        [include_str!("../../../kernels/host/shim.h"), SOURCE, exports, &layout].join("\n"),
    )
    .unwrap();
    let mut compiler = Command::new("c++");
    compiler
        .args(["-std=c++17", "-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic"])
        .args(variant.definitions());
    assert!(compiler.arg(&source).arg("-o").arg(&library).status().unwrap().success());
    // SAFETY: the library has no initialisers, and is never unloaded.
    Box::leak(Box::new(unsafe { Library::new(&library) }.unwrap()))
}

impl Driver for Emulator {
    fn name(&self) -> String {
        "emulator".into()
    }

    fn multiprocessors(&self) -> usize {
        1
    }

    fn allocate(&self, bytes: usize) -> Outcome<Box<dyn Memory>> {
        if bytes > MEMORY_BYTES {
            return Err("the GPU has too little free memory".into());
        }
        let words = Box::into_raw(vec![POISON; bytes.div_ceil(8) + 2 * GUARD].into_boxed_slice());
        Ok(Box::new(Guarded { words, bytes }))
    }

    unsafe fn launch(&self, launch: &Launch) -> Outcome<()> {
        assert!(
            launch.blocks.iter().all(|&count| count > 0)
                && launch.blocks[1..].iter().all(|&count| count < 1 << 16)
        );
        let library = *self
            .libraries
            .lock()
            .unwrap()
            .entry(launch.variant)
            .or_insert_with(|| build(launch.variant));
        type Export = unsafe extern "C" fn(*const u32, u32, *const Arguments);
        // SAFETY: that is the type of the shim's exports, and the caller vouches for the addresses.
        unsafe {
            let export =
                library.get::<Export>(format!("launch_{}", launch.kernel).as_bytes()).unwrap();
            export(launch.blocks.as_ptr(), launch.threads, &launch.arguments);
        }
        Ok(())
    }
}

/// A raw pointer, because kernels write through the address while Rust holds a shared reference.
struct Guarded {
    words: *mut [u64],
    bytes: usize,
}

// SAFETY: it owns its words, and only the launches of one pass write to them.
unsafe impl Send for Guarded {}
unsafe impl Sync for Guarded {}

impl Memory for Guarded {
    fn address(&self) -> u64 {
        self.words.cast::<u64>().wrapping_add(GUARD).expose_provenance() as u64
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        assert_eq!(bytes.len(), self.bytes);
        // SAFETY: that many bytes follow the address.
        unsafe { (self.address() as *mut u8).copy_from(bytes.as_ptr(), self.bytes) };
        Ok(())
    }

    fn read(&self, bytes: &mut [u8]) -> Outcome<()> {
        assert_eq!(bytes.len(), self.bytes);
        READS.set(READS.get() + 1);
        // SAFETY: that many bytes follow the address.
        unsafe { (self.address() as *const u8).copy_to(bytes.as_mut_ptr(), self.bytes) };
        Ok(())
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the words came from a box, and no launch is under way.
        let words = unsafe { Box::from_raw(self.words) };
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let mut guards = bytes[..8 * GUARD].iter().chain(&bytes[8 * GUARD + self.bytes..]);
        assert!(guards.all(|&byte| byte == u8::MAX), "a kernel wrote out of bounds");
    }
}
