//! Running the library as Python users expect: without the GIL, open to Ctrl-C, and with its errors.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use hermite_bridge::Error;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::create_exception!(
    hermite_bridge,
    NotConvergedError,
    PyRuntimeError,
    "A fit did not reach its tolerance."
);

/// How often Python gets to handle signals and show progress.
const POLL: Duration = Duration::from_millis(100);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Setting { name, reason } => {
            PyValueError::new_err(format!("{}: {}", name.replace('-', "_"), keywords(&reason)))
        }
        Error::Input(message) => PyValueError::new_err(keywords(&message)),
        Error::NotConverged(message) => NotConvergedError::new_err(message),
        other => PyOSError::new_err(other.to_string()),
    }
}

/// Spells the options in a message as Python does.
pub fn keywords(message: &str) -> String {
    let words = message
        .split(' ')
        .map(|word| word.strip_prefix("--").map_or(word.into(), |name| name.replace('-', "_")));
    words.collect::<Vec<String>>().join(" ")
}

/// How to run a call.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Run {
    threads: Option<usize>,
    /// Called now and then with a line of progress.
    show: Option<Py<PyAny>>,
}

/// What a job shares with the caller that waits for it.
#[derive(Default)]
pub struct Status {
    message: Mutex<String>,
    is_abandoned: AtomicBool,
}

impl Status {
    /// Notes how far the job is, and unwinds out of it if nobody is waiting any more.
    pub fn report(&self, message: impl ToString) {
        if self.is_abandoned.load(Ordering::Relaxed) {
            resume_unwind(Box::new(()));
        }
        *self.message.lock().unwrap_or_else(PoisonError::into_inner) = message.to_string();
    }
}

/// The process and the number of threads that a pool was made for.
type Key = (u32, Option<usize>);
static LAST: Mutex<Option<(Key, Arc<ThreadPool>)>> = Mutex::new(None);

/// The last pool is kept, unless this is a forked child, in which its threads do not exist.
fn pool(threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    if threads.is_some_and(|threads| !(1..=1024).contains(&threads)) {
        return Err(PyValueError::new_err("threads: must lie between 1 and 1024"));
    }
    let (key, mut last) =
        ((std::process::id(), threads), LAST.lock().unwrap_or_else(PoisonError::into_inner));
    match last.take() {
        Some((known, pool)) if known == key => return Ok(last.insert((key, pool)).1.clone()),
        Some((known, pool)) if known.0 != key.0 => std::mem::forget(pool),
        _ => {}
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    Ok(last
        .insert((key, Arc::new(pool.map_err(|cause| PyOSError::new_err(cause.to_string()))?)))
        .1
        .clone())
}

impl Run {
    /// Runs `job` on the pool. Ctrl-C returns at once, and the job stops at its next report.
    pub fn job<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(&Status) -> hermite_bridge::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (status, (sender, mut receiver)) = (Arc::new(Status::default()), mpsc::channel());
        let shared = status.clone();
        pool(self.threads)?
            .spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| job(&shared))))));
        loop {
            let waiting = &mut receiver;
            match py.detach(move || waiting.recv_timeout(POLL)) {
                Ok(Ok(outcome)) => return outcome.map_err(raise),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                _ => {
                    return Err(PyRuntimeError::new_err(
                        "hermite_bridge has a fault; please report it",
                    ));
                }
            }
            let message = status.message.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let shown = py.check_signals().and_then(|()| {
                self.show.iter().try_for_each(|show| show.call1(py, (&message,)).map(drop))
            });
            shown.inspect_err(|_| {
                status.is_abandoned.store(true, Ordering::Relaxed);
                // A job that makes no reports runs to its end, and the next must not queue behind it.
                LAST.lock().unwrap_or_else(PoisonError::into_inner).take();
            })?;
        }
    }
}
