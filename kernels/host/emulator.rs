//! The kernels' own source, compiled for the host under kernels/host/shim.h: a GPU for tests.

use std::cell::Cell;
use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use libloading::Library;

use super::driver::{Driver, Launch, Memory, failure};
use super::program::Program;
use crate::Result;

/// Words around each allocation. They, and all that is not yet written, read as NaN.
const GUARD: usize = 512;
const POISON: u64 = u64::MAX;
const MEMORY_BYTES: usize = 1 << 26;

/// What the host has asked of the device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub launches: usize,
    pub allocations: usize,
    /// Each copy back waits for the device.
    pub synchronisations: usize,
    pub bytes_up: usize,
    pub bytes_down: usize,
}

type Fault = fn(&[u8]) -> Vec<u8>;

thread_local! {
    /// Of this thread, since it was last taken.
    pub static TRAFFIC: Cell<Traffic> = Cell::default();
    /// If set, this thread's launches fail after so many more.
    pub static LAUNCHES_LEFT: Cell<Option<usize>> = Cell::default();
    /// If set, this spoils the arguments of this thread's sweeps.
    pub static FAULT: Cell<Option<Fault>> = Cell::default();
}

fn count(add: impl FnOnce(&mut Traffic)) {
    let mut traffic = TRAFFIC.get();
    add(&mut traffic);
    TRAFFIC.set(traffic);
}

#[derive(Default)]
pub struct Emulator {
    /// For the compiler, after its usual ones.
    pub options: &'static [&'static str],
    pub libraries: Mutex<HashMap<Program, Arc<OnceLock<&'static Library>>>>,
}

/// The names of a program's kernels.
pub fn kernels(source: &str) -> impl Iterator<Item = &str> {
    let heads = source
        .lines()
        .filter(|line| line.starts_with("KERNEL ") || line.starts_with("extern \"C\""));
    heads.filter_map(|head| {
        head.split(' ')
            .filter(|word| !word.starts_with("__"))
            .find_map(|word| Some(word.split_once('(')?.0))
    })
}

fn build(program: Program, options: &[&str]) -> &'static Library {
    let (directory, text) = (tempfile::tempdir().unwrap(), program.source());
    let [source, library] = ["kernels.cpp", "kernels.so"].map(|name| directory.path().join(name));
    let exports: Vec<String> = kernels(&text).map(|name| format!("EXPORT({name})")).collect();
    std::fs::write(&source, [include_str!("shim.h"), &text, &exports.join("\n")].join("\n"))
        .unwrap();
    let mut compiler = Command::new("c++");
    // A fortified longjmp, or a shadow stack, would refuse to go from one fibre to another.
    compiler.args(["-std=c++17", "-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-U_FORTIFY_SOURCE"]);
    compiler.args(cfg!(target_arch = "x86_64").then_some("-fcf-protection=none")).args(options);
    assert!(compiler.arg(&source).arg("-o").arg(&library).status().unwrap().success());
    // SAFETY: the library has no initialisers, and is never unloaded.
    Box::leak(Box::new(unsafe { Library::new(&library) }.unwrap()))
}

impl Driver for Emulator {
    fn name(&self) -> String {
        "emulator".into()
    }

    fn architecture(&self) -> i32 {
        90
    }

    fn multiprocessors(&self) -> usize {
        1
    }

    fn launch_pairs(&self) -> usize {
        1 << 26
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        if bytes > MEMORY_BYTES {
            return Err(failure("the GPU has too little free memory"));
        }
        count(|it| it.allocations += 1);
        let words = Box::into_raw(vec![POISON; bytes.div_ceil(8) + 2 * GUARD].into_boxed_slice());
        Ok(Box::new(Guarded { words, bytes }))
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        if launch.kernel == "sweep"
            && let Some(spoil) = FAULT.take()
        {
            // SAFETY: a fault changes no address and no size.
            let outcome = unsafe {
                self.launch(&Launch { arguments: &[&spoil(launch.arguments[0])], ..*launch })
            };
            FAULT.set(Some(spoil));
            return outcome;
        }
        assert!(launch.blocks[0] > 0 && (1..1 << 16).contains(&launch.blocks[1]));
        if LAUNCHES_LEFT.replace(LAUNCHES_LEFT.get().map(|left| left.saturating_sub(1))) == Some(0)
        {
            return Err(failure("a launch failed"));
        }
        count(|it| it.launches += 1);
        let library = self.libraries.lock().unwrap().entry(launch.program).or_default().clone();
        let library = library.get_or_init(|| build(launch.program, self.options));
        let arguments: Vec<[usize; 2]> =
            launch.arguments.iter().map(|it| [it.as_ptr().expose_provenance(), it.len()]).collect();
        type Export = unsafe extern "C" fn(*const u32, u32, *const [usize; 2], usize);
        // SAFETY: that is the type of the shim's exports, and the caller vouches for the addresses.
        unsafe {
            let export =
                library.get::<Export>(format!("launch_{}", launch.kernel).as_bytes()).unwrap();
            export(launch.blocks.as_ptr(), launch.threads, arguments.as_ptr(), arguments.len());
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

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        count(|it| it.bytes_up += bytes.len());
        // SAFETY: that many bytes follow the address.
        unsafe { (self.address() as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        count(|it| {
            (it.synchronisations, it.bytes_down) =
                (it.synchronisations + 1, it.bytes_down + bytes.len())
        });
        // SAFETY: that many bytes follow the address.
        unsafe { (self.address() as *const u8).copy_to(bytes.as_mut_ptr(), bytes.len()) };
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
