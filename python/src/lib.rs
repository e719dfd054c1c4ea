//! The native half of the Python package. It converts, and calls the library's workflow.

mod jobs;
mod model;
mod options;
mod runtime;
mod tables;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::jobs::{distance, fit, validate};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::runtime::{NotConvergedError, find_nvrtc_in, nvrtc_versions};
}
