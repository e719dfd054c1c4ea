//! The native half of the Python package. It converts, and calls the library's workflow.

mod jobs;
mod model;
mod options;
mod runtime;
mod tables;

/// It keeps freed pages for a moment. In a loop of wide batches, faulting them in anew takes as long as the fit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::jobs::{distance, fit, validate};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::runtime::NotConvergedError;
}
