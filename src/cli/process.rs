//! Ending cleanly.

use crate::io::discard_unfinished_files;

/// Ends the process, and leaves no unfinished file behind.
pub fn end(status: i32) -> ! {
    discard_unfinished_files(|| std::process::exit(status));
    std::process::exit(status)
}

/// Ctrl-C, a termination and a hang-up end the process with status 130, unless they were ignored.
pub fn handle_signals() {
    let install = || drop(ctrlc::set_handler(|| end(130)));
    #[cfg(not(unix))]
    install();
    #[cfg(unix)]
    {
        // SAFETY: ignoring a signal runs no code.
        let ignore = |signal| unsafe { libc::signal(signal, libc::SIG_IGN) };
        // ctrlc takes over even a signal that `nohup` has turned off.
        let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        let were_ignored = signals.map(|signal| ignore(signal) == libc::SIG_IGN);
        install();
        for (signal, _) in signals.into_iter().zip(were_ignored).filter(|pair| pair.1) {
            ignore(signal);
        }
        // A write past `ulimit -f` then fails, as on a full disk.
        ignore(libc::SIGXFSZ);
    }
}
