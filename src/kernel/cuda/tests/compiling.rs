//! NVRTC itself, with a stand-in for the driver's loader.

use std::cell::RefCell;
use std::io::Write;

use rayon::prelude::*;

use crate::kernel::cuda::compile::{Compilers, attempts};
use crate::kernel::cuda::driver::failure;
use crate::kernel::cuda::emulator::kernels;
use crate::kernel::cuda::nvrtc::{Nvrtc, Target};
use crate::kernel::cuda::program::{MAX_REGISTER_DIM, Program, Variant};

const SMALL: &str = r#"extern "C" __global__ void set(float* x) { *x = 1; }"#;

fn nvrtc() -> Option<Nvrtc> {
    let found = Nvrtc::all().pop();
    if found.is_none() {
        assert!(
            std::env::var_os("HBRIDGE_REQUIRE_NVRTC").is_none(),
            "NVRTC is not on the library path"
        );
        // Written past the test harness, which hides what a passing test prints.
        std::io::stderr()
            .write_all(b"skipped: a check that needs NVRTC; see docs/speed.md\n")
            .unwrap();
    }
    found
}

#[test]
fn every_kernel_compiles_to_machine_code_without_spills() {
    let Some(nvrtc) = nvrtc() else { return };
    let mut jobs = std::collections::HashSet::new();
    for architecture in [75, 90] {
        jobs.insert((Program::Vectors, architecture));
        for (dim, columns) in
            (1..=MAX_REGISTER_DIM + 1).chain([50]).flat_map(|dim| [0, 2, 4, 9].map(|it| (dim, it)))
        {
            let variant = |accuracy| Variant::choose(architecture, (1.0, accuracy), dim, columns);
            jobs.extend(
                [1e-3, 0.0].map(|accuracy| (Program::Sums(variant(accuracy)), architecture)),
            );
        }
    }
    jobs.par_iter().for_each(|&(program, architecture)| {
        let source = program.source();
        let (code, log) = nvrtc.compile(&source, Target::Machine(architecture)).unwrap();
        let clean =
            log.matches(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads").count();
        assert!(
            code.starts_with(b"\x7fELF")
                && clean == kernels(&source).count()
                && !log.contains("warning"),
            "{program:?} for sm_{architecture}: {log}"
        );
    });
}

#[test]
fn each_gpu_gets_a_compiler_that_knows_it_or_else_ptx() {
    let known: [&[i32]; 2] = [&[75, 90, 110], &[50, 70, 75, 90]];
    assert_eq!(attempts(&known, 70), [(1, Target::Machine(70))]);
    assert_eq!(attempts(&known, 90), [(0, Target::Machine(90)), (1, Target::Machine(90))]);
    assert_eq!(
        attempts(&[known[1], known[0]], 110),
        [(1, Target::Machine(110)), (0, Target::Ptx(90))]
    );
    assert_eq!(attempts(&known, 35), []);

    let Some(nvrtc) = nvrtc() else { return };
    let compilers = Compilers { all: vec![nvrtc], cache: None };
    let ptx = String::from_utf8(compilers.load(SMALL, 990, Ok).unwrap()).unwrap();
    assert!(ptx.contains(".entry set") && ptx.ends_with('\0'));
    assert!(compilers.load(SMALL, 20, Ok).unwrap_err().to_string().contains("capability 2.0"));
}

#[test]
fn the_cache_is_by_version_and_code_that_does_not_load_is_compiled_again() {
    let (Some(mut nvrtc), cache) = (nvrtc(), tempfile::tempdir().unwrap()) else { return };
    let files =
        || cache.path().read_dir().unwrap().map(|it| it.unwrap().path()).collect::<Vec<_>>();
    let mut loads = Vec::new();
    for version in [(1, 0), (1, 0), (2, 0)] {
        nvrtc.version = version;
        let mut compilers = Compilers { all: vec![nvrtc], cache: Some(cache.path().into()) };
        let offered = RefCell::new(Vec::new());
        let load = |code: Vec<u8>| {
            offered.borrow_mut().push(code.starts_with(b"\x7fELF"));
            if code == b"stale" { Err(failure("it does not load")) } else { Ok(()) }
        };
        compilers.load(SMALL, 90, load).unwrap();
        assert!(files().iter().any(|file| std::fs::read(file).unwrap().starts_with(b"\x7fELF")));
        for file in files() {
            std::fs::write(
                file,
                [&b"stale"[..], &crc32fast::hash(b"stale").to_le_bytes()].concat(),
            )
            .unwrap();
        }
        loads.push((offered.into_inner(), files().len()));
        nvrtc = compilers.all.remove(0);
    }
    assert_eq!(loads, [(vec![true], 1), (vec![false, true], 1), (vec![true], 2)]);
}
