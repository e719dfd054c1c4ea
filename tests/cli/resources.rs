//! Caps on memory, time and disk; signals; and closed pipes.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use crate::support::*;

/// Runs a shell script in which `$H` is `hbridge`.
fn shell(sandbox: &Sandbox, script: &str) -> Output {
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).current_dir(sandbox.path()).env("RAYON_NUM_THREADS", "2");
    shell.env("H", env!("CARGO_BIN_EXE_hbridge")).output().unwrap()
}

#[track_caller]
fn assert_outcome(output: &Output, code: i32, word: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && message.contains(word),
        "{:?}: {message}",
        output.status
    );
}

fn npy(shape: &str, values: &[f64]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}")
    );
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        header.as_bytes(),
        &values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>(),
    ]
    .concat()
}

#[test]
fn sizes_past_the_limits_are_refused_within_little_memory_and_time() {
    let sandbox = Sandbox::fitted();
    sandbox.write("tall.npy", npy("1000000000000, 2", &[]));
    sandbox.write("wide.npy", npy("1, 200000", &[]));
    sandbox.write("short.npy", npy("100000000, 2", &[0.5; 4]));
    sandbox.write("header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    sandbox.write("wide.csv", "0.5,".repeat(200_000));
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&b"0,0\n".repeat(1 << 20)).unwrap();
    sandbox.write("bomb.csv.gz", member.finish().unwrap().repeat(200));
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("a.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&npy("10000000, 2", &vec![0.0; 20_000_000])).unwrap();
    sandbox.write("bomb.npz", archive.finish().unwrap().into_inner());
    let cases = [
        ("fit tall.npy a.csv", "limit"),
        ("fit wide.npy a.csv", "limit"),
        ("fit short.npy a.csv", "cut off"),
        ("fit header.npy a.csv", "header"),
        ("fit wide.csv a.csv", "limit"),
        ("fit bomb.csv.gz a.csv", "limit"),
        ("fit bomb.npz a.csv", "limit"),
        ("fit a.csv b.csv --degree 200", "--degree"),
        ("sample m --method euler --steps 2000000", "--steps"),
    ];
    for (command, word) in cases {
        assert_outcome(
            &shell(&sandbox, &format!("ulimit -d 100000 -t 5; $H {command} -o out")),
            2,
            word,
        );
    }
}

#[test]
fn a_large_output_streams() {
    let output = shell(
        &Sandbox::fitted(),
        "ulimit -d 60000; $H sample m -n 1000000 --time 0.2,0.4,0.6 | wc -l",
    );
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "3000001");
}

#[test]
fn twenty_thousand_points_in_thirty_dimensions_pass_through_in_256_mb() {
    let sandbox = Sandbox::new();
    for (name, seed) in [("a.npy", 1), ("b.npy", 2)] {
        sandbox.write(
            name,
            npy("20000, 30", hermite_bridge::synthetic::normal(20_000, 30, seed).unwrap().values()),
        );
    }
    let script =
        "set -e; ulimit -d 250000; $H fit a.npy b.npy -o m; $H sample m --time 0.5,1 -o s.csv
                  $H eval m s.csv --at-time 0.5 --what drift -o d.npy; $H plot m -o p.svg";
    assert_outcome(&shell(&sandbox, script), 0, "");
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    let sandbox = Sandbox::fitted();
    let before = sandbox.files();
    for command in ["fit a.csv b.csv -o m", "sample m -o b.csv"] {
        assert_outcome(
            &shell(&sandbox, &format!("trap '' XFSZ; ulimit -f 4; $H {command}")),
            1,
            "cannot write",
        );
    }
    assert_outcome(&shell(&sandbox, "$H info m > /dev/full"), 1, "No space");
    assert!(sandbox.files() == before);
}

#[test]
fn a_signal_while_writing_leaves_the_old_file_whole() {
    let sandbox = Sandbox::fitted();
    let before = sandbox.files();
    let interrupt = |signal: &str| {
        let wait = "until [ -s .hbridge-* ]; do sleep 0.01; done";
        shell(
            &sandbox,
            &format!("$H sample m -n 1000000000 -o b.csv & {wait}; kill -{signal} $!; wait $!"),
        )
    };
    for signal in ["INT", "TERM"] {
        assert_eq!(interrupt(signal).status.code(), Some(130));
        assert!(sandbox.files() == before);
    }
    assert_eq!(interrupt("KILL").status.code(), Some(137));
    assert!(sandbox.files()[1..] == before);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let output = shell(&Sandbox::fitted(), "set -o pipefail; $H sample m -n 1000000000 | head -1");
    assert!(
        output.status.success()
            && output.stderr.is_empty()
            && output.stdout == b"path,time,x1,x2\n"
    );
}

#[test]
fn outputs_have_the_usual_permissions_and_follow_links() {
    let sandbox = Sandbox::fitted();
    let script = "set -e; umask 027; $H sample m -o s.csv; ln -s s.csv link.csv; $H sample m -n 1 -o link.csv; [ -L link.csv ]";
    assert_outcome(&shell(&sandbox, script), 0, "");
    assert_eq!(
        sandbox.path().join("s.csv").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(cells(&String::from_utf8(sandbox.read("s.csv")).unwrap()).len(), 1);
}

#[test]
fn a_long_thin_problem_takes_no_large_table() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.npy",
        npy("60000, 1", &(0..60_000).map(|k| f64::from(k) / 6e4).collect::<Vec<f64>>()),
    );
    assert_outcome(
        &shell(
            &sandbox,
            "ulimit -d 200000; $H fit a.npy a.npy --epsilon 1e-5 --potential sinkhorn --tolerance 0.1 -o m",
        ),
        0,
        "",
    );
}
