//! `hbridge`: the command line of hermite-bridge.

fn main() -> std::process::ExitCode {
    hermite_bridge::cli::run(std::env::args_os()).into()
}

/// The system's allocator. Where that fails, this says how much was needed, and exits with status 1.
#[cfg(target_os = "linux")]
mod memory {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::io::Write;
    use std::sync::atomic::{AtomicBool, Ordering};

    struct Checked;

    #[global_allocator]
    static ALLOCATOR: Checked = Checked;

    fn checked(block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() { run_out(size) } else { block }
    }

    #[cold]
    fn run_out(size: usize) -> ! {
        static IS_ENDING: AtomicBool = AtomicBool::new(false);
        // Another thread is on its way out. The wait is bounded, since it may be this one.
        if IS_ENDING.swap(true, Ordering::Relaxed) {
            std::thread::sleep(std::time::Duration::from_secs(5));
            std::process::exit(1);
        }
        // SAFETY: `rusage` is plain numbers, and `getrusage` only fills it.
        let peak_kilobytes = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage.ru_maxrss as usize
        };
        let needed = (1024 * peak_kilobytes).saturating_add(size).div_ceil(1_000_000);
        let _ = writeln!(
            std::io::stderr(),
            "error: out of memory: this needs {needed} MB or more. A fit takes 30 to 50 bytes for each \
             coordinate of each point; use fewer points or columns, or more memory"
        );
        hermite_bridge::cli::end(1)
    }

    // SAFETY: each method passes its arguments on to the system's allocator, and returns its block.
    unsafe impl GlobalAlloc for Checked {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            checked(unsafe { System.alloc(layout) }, layout.size())
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
        }

        unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            checked(unsafe { System.realloc(block, layout, size) }, size)
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            unsafe { System.dealloc(block, layout) }
        }
    }
}
