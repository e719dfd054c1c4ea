use clap::{Args, Command};
use clap_complete::Shell;

use super::console;
use crate::Result;

/// Print a shell's completion script
#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self, mut command: Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "hbridge", &mut script);
        console::print(&String::from_utf8_lossy(&script))
    }
}
