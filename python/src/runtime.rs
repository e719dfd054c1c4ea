//! Running the library as Python users expect: without the GIL, open to Ctrl-C, and with its errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use hermite_bridge::{Advice, Cancellation, Device, Error, Value};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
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
            PyValueError::new_err(format!("{}: {reason}", keyword(name, &Value::Open)))
        }
        Error::Input(message) => PyValueError::new_err(message),
        Error::Unclear(advice) => PyValueError::new_err(advice.spelled(keyword)),
        Error::NotConverged(message) => NotConvergedError::new_err(message),
        Error::Memory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Mismatch => PyRuntimeError::new_err(error.to_string()),
        other => PyOSError::new_err(other.to_string()),
    }
}

/// A setting and its value, as a keyword argument.
fn keyword(name: &str, value: &Value) -> String {
    let name = match name {
        "count" => "n".into(),
        "from" => "starts".into(),
        name => name.replace('-', "_"),
    };
    let quote = |word: &String| serde_json::json!(word).to_string();
    match value {
        Value::Open => name,
        Value::One(word) => format!("{name}={}", quote(word)),
        Value::List(words) => {
            format!("{name}=[{}]", words.iter().map(quote).collect::<Vec<_>>().join(", "))
        }
        Value::Labels(labels) => {
            format!(
                "{name}={{{}}}",
                labels
                    .iter()
                    .map(|label| format!("{}: T", quote(label)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Value::Flag(flag) => format!("{name}={}", if *flag { "True" } else { "False" }),
    }
}

/// How to run a call.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Run<'py> {
    threads: Option<usize>,
    /// Called now and then with a line of progress.
    show: Option<Bound<'py, PyAny>>,
    /// Called at the end with each note.
    warn: Bound<'py, PyAny>,
}

/// What a job shares with the caller that waits for it.
#[derive(Default)]
pub struct Status {
    message: Mutex<String>,
    notes: Mutex<Vec<String>>,
    /// Set when nobody is waiting any more.
    pub cancellation: Cancellation,
}

impl Status {
    /// Notes how far the job is.
    pub fn report(&self, message: impl ToString) {
        *self.message.lock().unwrap_or_else(PoisonError::into_inner) = message.to_string();
    }

    pub fn counter(&self, unit: &str) -> impl Fn(usize, usize) {
        move |done, all| self.report(format_args!("{done} of {all} {unit}"))
    }

    pub fn notes(&self) -> impl Fn(Advice) + Sync {
        |advice| {
            self.notes.lock().unwrap_or_else(PoisonError::into_inner).push(advice.spelled(keyword))
        }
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

impl<'py> Run<'py> {
    pub fn py(&self) -> Python<'py> {
        self.warn.py()
    }

    /// Runs `job` on the pool. Ctrl-C returns at once, and the job is cancelled.
    pub fn job<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Status) -> hermite_bridge::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (status, (sender, receiver)) = (Arc::new(Status::default()), mpsc::channel());
        let shared = status.clone();
        pool(self.threads)?
            .spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| job(&shared))))));
        self.wait(&status, receiver)
    }

    /// Like [`Run::job`], for one that borrows. After Ctrl-C it waits until the job has stopped.
    pub fn borrowing<T: Send>(
        &self,
        job: impl FnOnce(&Status) -> hermite_bridge::Result<T> + Send,
    ) -> PyResult<T> {
        let (status, (sender, receiver)) = (&Status::default(), mpsc::channel());
        pool(self.threads)?.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| job(status))))));
            self.wait(status, receiver)
        })
    }

    fn wait<T: Send>(
        &self,
        status: &Status,
        mut receiver: mpsc::Receiver<std::thread::Result<hermite_bridge::Result<T>>>,
    ) -> PyResult<T> {
        let py = self.py();
        loop {
            let waiting = &mut receiver;
            match py.detach(move || waiting.recv_timeout(POLL)) {
                Ok(Ok(outcome)) => {
                    let notes = status.notes.lock().unwrap_or_else(PoisonError::into_inner).clone();
                    notes
                        .into_iter()
                        .chain(Device::take_warning())
                        .try_for_each(|note| self.warn.call1((note,)).map(drop))?;
                    return outcome.map_err(raise);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                _ => {
                    return Err(PyRuntimeError::new_err(
                        "hermite_bridge has a fault; please report it",
                    ));
                }
            }
            let message = status.message.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let shown = py.check_signals().and_then(|()| {
                self.show.iter().try_for_each(|show| show.call1((&message,)).map(drop))
            });
            shown.inspect_err(|_| {
                status.cancellation.cancel();
                // A job that cannot be cancelled runs to its end, and the next must not queue behind it.
                LAST.lock().unwrap_or_else(PoisonError::into_inner).take();
            })?;
        }
    }
}

/// Where to look for NVRTC, before the library path.
#[pyfunction]
pub fn find_nvrtc_in(directory: std::path::PathBuf) {
    Device::find_nvrtc_in(directory);
}

#[pyfunction]
pub fn nvrtc_versions() -> Vec<(i32, i32)> {
    Device::nvrtc_versions()
}

/// The `hbridge` command.
#[pyfunction]
pub fn main(py: Python) -> PyResult<u8> {
    let arguments: Vec<std::ffi::OsString> = py.import("sys")?.getattr("argv")?.extract()?;
    Ok(py.detach(|| hermite_bridge::cli::run(arguments)))
}
