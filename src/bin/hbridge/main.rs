//! `hbridge`: the command line of hermite-bridge.

mod completions;
mod console;
mod demo;
mod eval;
mod fit;
mod generate;
mod info;
mod options;
mod sample;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;
use hermite_bridge::{Error, io};

/// Learn a Schrödinger bridge between point clouds, and sample from it
#[derive(Parser)]
#[command(name = "hbridge", version, after_help = "Start with `hbridge demo`.")]
enum Command {
    Fit(fit::Fit),
    Sample(sample::Sample),
    Eval(eval::Eval),
    Info(info::Info),
    Generate(generate::Generate),
    Demo(demo::Demo),
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    // Without the handler, Ctrl-C would only leave a hidden temporary file behind.
    let _ = ctrlc::set_handler(|| io::discard_unfinished_files(|| std::process::exit(130)));
    let outcome = match Command::parse() {
        Command::Fit(command) => command.run(),
        Command::Sample(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    let (code, message) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Write { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(error @ Error::Setting { .. }) => (2, format!("--{error}")),
        Err(error @ Error::Input(_)) => (2, error.to_string()),
        Err(error @ Error::NotConverged(_)) => (3, error.to_string()),
        Err(error) => (1, error.to_string()),
    };
    console::tell("error", &message);
    ExitCode::from(code)
}
