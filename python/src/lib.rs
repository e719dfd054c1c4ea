//! The native half of the Python package. It converts, and calls the library; it has no numerics.

mod data;
mod model;
mod options;
mod runtime;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::data::{Data, distance};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::runtime::NotConvergedError;
}
