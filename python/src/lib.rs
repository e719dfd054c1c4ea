//! The native half of the Python package. It converts, and calls the library's workflow.

mod arrays;
mod cells;
mod exact;
mod jobs;
mod model;
mod options;
mod pairing;
mod runtime;
mod tables;
mod transitions;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::cells::{carry, drivers, fates, growth_rates, interpolate, trace, trends};
    #[pymodule_export]
    use crate::exact::Exact;
    #[pymodule_export]
    use crate::jobs::{Prepared, distance, fit, fit_task, prepare, validate};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::pairing::pair;
    #[pymodule_export]
    use crate::runtime::{NotConvergedError, find_nvrtc_in, main, nvrtc_versions};
    #[pymodule_export]
    use crate::transitions::{plot_transitions, resamples, transitions, transitions_per_point};
}
