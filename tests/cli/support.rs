use std::path::Path;
use std::process::Output;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// An empty directory in which to run `hbridge`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a Swiss roll in a.csv, an S-curve in b.csv, and their bridge in m.
    pub fn fitted() -> Self {
        let sandbox = Self::new();
        sandbox.run("generate swiss-roll -n 300 -o a.csv");
        sandbox.run("generate s-curve -n 400 --seed 1 -o b.csv");
        sandbox.run("fit a.csv b.csv --epsilon 0.25 -o m");
        sandbox
    }

    /// With a copy of the files in one folder of fixtures/cases.
    pub fn of_case(name: &str) -> Self {
        let (sandbox, folder) =
            (Self::new(), format!("{}/tests/fixtures/cases/{name}/.", env!("CARGO_MANIFEST_DIR")));
        copy_folder(Path::new(&folder), sandbox.path());
        sandbox
    }

    /// The times of the course that `hbridge fit` makes of these arguments, and saves as m.
    #[track_caller]
    pub fn times(&self, arguments: &str) -> Vec<f64> {
        serde_json::from_value(self.json(&format!("fit {arguments} -o m"))["times"].take()).unwrap()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path().join(name)).unwrap()
    }

    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let entries = std::fs::read_dir(self.path())
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_file());
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names.into_iter().map(|name| (name.clone(), self.read(&name))).collect()
    }

    /// `@` in an argument stands for the directory of fixtures.
    pub fn output(&self, arguments: &str) -> Output {
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
        let arguments =
            arguments.split_whitespace().map(|argument| argument.replace('@', fixtures));
        Command::new(env!("CARGO_BIN_EXE_hbridge"))
            .current_dir(self.path())
            .args(arguments)
            .output()
            .unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let output = self.output(arguments);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// Asserts the exit code, that the message holds each of `words`, and that no file changed.
    #[track_caller]
    pub fn fails(&self, arguments: &str, code: i32, words: &[&str]) {
        let before = self.files();
        let output = self.output(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{arguments}: {message}");
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{arguments}: {words:?} not in {message}"
        );
        assert!(self.files() == before, "{arguments} changed the files");
    }

    /// The points that `hbridge` reads from a file: where its paths stand at time 0.
    #[track_caller]
    pub fn points_in(&self, file: &str, options: &str) -> Vec<Vec<f64>> {
        self.run(&format!("fit {file} {file} --epsilon 1 --potential sinkhorn -o read {options}"));
        let table = self.run("sample read --time 0");
        let labels = if table.starts_with("path,time,id,") { 3 } else { 2 };
        cells(&table)
            .iter()
            .map(|row| row[labels..].iter().map(|cell| cell.parse().unwrap()).collect())
            .collect()
    }
}

/// The rows of a CSV table, below its header.
pub fn cells(table: &str) -> Vec<Vec<String>> {
    let records = csv::Reader::from_reader(table.as_bytes()).into_records();
    records.map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

pub fn column(table: &str, index: usize) -> Vec<f64> {
    cells(table).iter().map(|row| row[index].parse().unwrap()).collect()
}

/// An .npy file of `f64`.
pub fn npy_file(shape: &str, values: &[f64]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}")
    );
    let bytes: Vec<u8> = values.iter().flat_map(|x| x.to_le_bytes()).collect();
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &bytes].concat()
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}
