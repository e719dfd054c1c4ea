//! Caps on memory, time and disk; signals; and closed pipes.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use crate::support::*;

/// Runs a shell script in which `$H` is `hbridge`.
fn shell(sandbox: &Sandbox, script: &str) -> Output {
    // The test run may itself have been started with signals ignored, which bash cannot undo.
    let mut shell = Command::new("env");
    shell
        .args(["--default-signal", "bash", "-c", script])
        .current_dir(sandbox.path())
        .env("RAYON_NUM_THREADS", "2");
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

#[test]
fn sizes_past_the_limits_are_refused_within_little_memory_and_time() {
    let sandbox = Sandbox::fitted();
    sandbox.write("tall.npy", npy_file("1000000000000, 2", &[]));
    sandbox.write("wide.npy", npy_file("1, 200000", &[]));
    sandbox.write("short.npy", npy_file("100000000, 2", &[0.5; 4]));
    sandbox.write("header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    sandbox.write("wide.csv", "0.5,".repeat(200_000));
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&b"0,0\n".repeat(1 << 20)).unwrap();
    sandbox.write("bomb.csv.gz", member.finish().unwrap().repeat(200));
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("a.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&npy_file("10000000, 2", &vec![0.0; 20_000_000])).unwrap();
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
            npy_file(
                "20000, 30",
                hermite_bridge::synthetic::normal(20_000, 30, seed).unwrap().values(),
            ),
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
        assert_outcome(&shell(&sandbox, &format!("ulimit -f 4; $H {command}")), 1, "cannot write");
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
            &format!(
                "set -m; $H sample m -n 1000000000 -o b.csv & {wait}; kill -{signal} $!; wait $!"
            ),
        )
    };
    for signal in ["INT", "TERM", "HUP"] {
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
        npy_file("60000, 1", &(0..60_000).map(|k| f64::from(k) / 6e4).collect::<Vec<f64>>()),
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

#[test]
fn an_ignored_signal_stays_ignored() {
    // The fit cannot end before the pipe is written, which is after the signal.
    let script = "set -e; mkfifo pipe.csv; nohup $H fit pipe.csv b.csv -o late >/dev/null &
                  exec 3>pipe.csv; kill -HUP $!; sleep 0.2; cat a.csv >&3; exec 3>&-; wait $!; $H info late";
    assert_outcome(&shell(&Sandbox::fitted(), script), 0, "");
}

#[test]
fn a_link_to_standard_output_is_written_through_the_descriptor() {
    let sandbox = Sandbox::fitted();
    let script = "set -e; ln -s /proc/self/fd/1 out; ln -s out out.npy; echo before > log
        $H sample m -n 2 -o out >> log; $H sample m -n 2 -o out >> log; [ -L out ]
        { echo a; $H sample m -n 2 -o out; echo z; } > between
        many='sample m -n 40000 --time 0.5,1'; $H $many -o plain.npy
        $H $many -o out.npy >> appended.npy; $H $many -o out.npy | cmp - plain.npy; cmp appended.npy plain.npy
        $H fit a.csv b.csv --epsilon 0.25 -o out > again; cmp m again";
    assert_outcome(&shell(&sandbox, script), 0, "");
    let table = sandbox.run("sample m -n 2");
    assert_eq!(sandbox.read("log"), format!("before\n{table}{table}").as_bytes());
    assert_eq!(sandbox.read("between"), format!("a\n{table}z\n").as_bytes());
}

#[test]
fn a_dangling_link_gets_its_target_and_a_loop_is_refused() {
    let sandbox = Sandbox::fitted();
    let script = "set -e; mkdir d; ln -s ../made.csv d/link.csv; $H sample m -o d/link.csv; [ -L d/link.csv ]";
    assert_outcome(&shell(&sandbox, script), 0, "");
    assert_eq!(sandbox.read("made.csv"), sandbox.run("sample m").as_bytes());
    assert_outcome(
        &shell(&sandbox, "ln -s loop.csv loop.csv; $H sample m -o loop.csv"),
        2,
        "loop.csv",
    );
}

#[test]
fn memory_is_of_the_order_of_the_input_and_the_output() {
    let sandbox = Sandbox::new();
    let normal =
        |count, dim| hermite_bridge::synthetic::normal(count, dim, 1).unwrap().into_values();
    sandbox.write("wide.npy", npy_file("20, 20000", &normal(20, 20_000)));
    let rows = |count: usize, row: &dyn Fn(usize, f64) -> String| {
        (0..).zip(normal(count, 1)).map(|(k, x)| row(k, x)).collect::<String>()
    };
    sandbox
        .write("long.csv", format!("time,x\n{}", rows(1000, &|k, x| format!("{},{x}\n", k / 2))));
    sandbox.write(
        "kinds.csv",
        format!(
            "time,kind,x\n{}",
            rows(16_000, &|k, x| format!("{},k{},{x}\n", k % 2, k / 2 % 1000))
        ),
    );
    // Euler's 5 × 10⁸ steps would take long, so it is enough that they get under way.
    let script = "set -e; ulimit -d 250000
        $H fit wide.npy wide.npy -o m; $H plot m -o p.svg
        $H fit kinds.csv --label-column kind -o m; $H transitions m --per-point -o /dev/null
        $H fit long.csv -o m
        timeout 1 $H sample m -n 1 --from-time 0 --method euler --steps 1000000 || [ $? = 124 ]";
    assert_outcome(&shell(&sandbox, script), 0, "");
}

#[test]
fn memory_that_runs_out_is_named_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.npy", npy_file("2000000, 2", &vec![0.5; 4_000_000]));
    let output = shell(&sandbox, "ulimit -d 100000; $H fit a.npy a.npy --epsilon 1 -o m");
    assert_outcome(&output, 1, " MB or more");
    assert_eq!(sandbox.files().len(), 1);
}
