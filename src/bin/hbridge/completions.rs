use clap::{Args, CommandFactory};
use clap_complete::Shell;
use hermite_bridge::Result;

use crate::{Command, console};

/// Print a shell's completion script
#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "hbridge", &mut script);
        console::print(&String::from_utf8_lossy(&script))
    }
}
