//! The command line, and the options that the Python package shares with it.

mod completions;
mod console;
mod coupling;
mod demo;
mod distance;
mod eval;
mod fit;
mod generate;
mod growth;
mod info;
mod options;
mod plot;
mod process;
mod sample;
mod settings;
mod trace;
mod transitions;
mod validate;
mod values;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser};
pub use distance::Measuring;
pub use options::Interpolating;
pub use process::end;
pub use sample::PathOptions;
pub use settings::Settings;
pub use validate::Scoring;

use crate::{Error, Result};

/// Learn a Schrödinger bridge between point clouds, and sample from it
#[derive(Parser)]
#[command(name = "hbridge", version, after_help = "Start with `hbridge demo`.")]
enum Command {
    Fit(Box<fit::Fit>),
    Sample(sample::Sample),
    Eval(eval::Eval),
    Info(info::Info),
    Plot(plot::Plot),
    Distance(distance::Distance),
    Transitions(Box<transitions::Transitions>),
    Trace(trace::Trace),
    /// For each point, the mean of some values over its descendants at a later time
    Pull(values::Carry),
    /// For each point, the mean of some values over its ancestors at an earlier time
    Push(values::Carry),
    Drivers(values::Drivers),
    Trends(values::Trends),
    Interpolate(values::Interpolate),
    Coupling(coupling::Coupling),
    Growth(growth::Growth),
    Validate(Box<validate::Validate>),
    Generate(generate::Generate),
    Demo(demo::Demo),
    Completions(completions::Completions),
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Fit(command) => command.run(),
            Self::Sample(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Plot(command) => command.run(),
            Self::Distance(command) => command.run(),
            Self::Transitions(command) => command.run(),
            Self::Trace(command) => command.run(),
            Self::Pull(command) => command.run(false),
            Self::Push(command) => command.run(true),
            Self::Drivers(command) => command.run(),
            Self::Trends(command) => command.run(),
            Self::Interpolate(command) => command.run(),
            Self::Coupling(command) => command.run(),
            Self::Growth(command) => command.run(),
            Self::Validate(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Completions(command) => command.run(Self::command()),
        }
    }
}

/// Runs the command with these arguments, the first of which is its own name, and returns its exit status.
/// It takes over the process's signals and panics, and ends the process itself after `--help` or a usage error.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    process::handle_signals();
    // The readers turn a decoder's panic into an error, which needs no second message.
    static PANIC: OnceLock<String> = OnceLock::new();
    std::panic::set_hook(Box::new(|panic| drop(PANIC.set(panic.to_string()))));
    let Ok(outcome) = std::panic::catch_unwind(|| Command::parse_from(arguments).run()) else {
        console::tell(
            "error",
            &format!(
                "hbridge has a fault; please report it: {}",
                PANIC.get().map_or("", String::as_str)
            ),
        );
        return 1;
    };
    crate::Device::take_warning().iter().for_each(|it| console::tell("warning", it));
    let (code, message) = match outcome {
        Ok(()) => return 0,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Write { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => {
            return 0;
        }
        Err(error @ Error::Setting { .. }) => (2, format!("--{error}")),
        Err(Error::Unclear(advice)) => (2, advice.spelled(console::option)),
        Err(error @ Error::Input(_)) => (2, error.to_string()),
        Err(error @ Error::NotConverged(_)) => (3, error.to_string()),
        Err(error) => (1, error.to_string()),
    };
    console::tell("error", &message);
    code
}
