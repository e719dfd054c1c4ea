//! Problems whose bridge is known exactly.

use hermite_bridge::synthetic::{ExactBridge, Recipe};
use hermite_bridge::{Error, Points};
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, matrix};
use crate::runtime::raise;

#[pyclass(frozen, module = "hermite_bridge._native")]
pub struct Exact(Recipe, ExactBridge);

#[pymethods]
impl Exact {
    /// From a recipe as JSON.
    #[new]
    fn new(recipe: &str) -> PyResult<Self> {
        let recipe: Recipe = serde_json::from_str(recipe)
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        recipe.bridge().map(|bridge| Self(recipe, bridge)).map_err(raise)
    }

    fn recipe(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    fn pairs<'py>(
        &self,
        py: Python<'py>,
        n: usize,
        seed: u64,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        if n.saturating_mul(self.0.dimension) > hermite_bridge::io::MAX_VALUES {
            return Err(PyValueError::new_err("n: asks for more than 2²⁸ values"));
        }
        let (starts, ends) = py.detach(|| self.1.sample_pairs(n, seed)).map_err(raise)?;
        Ok((matrix(py, starts)?, matrix(py, ends)?))
    }

    /// A row for each point, which may hold an infinity.
    fn evaluate(
        &self,
        what: &str,
        points: PyReadonlyArray2<f64>,
        time: f64,
    ) -> PyResult<Vec<Vec<f64>>> {
        let points = Points::new(points.shape()[1], points.as_slice()?.to_vec()).map_err(raise)?;
        let Self(Recipe { dimension, epsilon, .. }, bridge) = self;
        if points.dim() != *dimension || !(0.0..=1.0).contains(&time) {
            return Err(raise(Error::Input(format!(
                "needs points of {dimension} coordinates, and a time from 0 to 1"
            ))));
        }
        // The bridge's own clock runs to ε, where that of a fit runs to 1.
        let at = |point: &[f64]| match what {
            "drift" => bridge.drift(point, time * epsilon).iter().map(|it| it * epsilon).collect(),
            "destination" => bridge.destination(point, time * epsilon),
            _ => vec![bridge.log_potential(point)],
        };
        Ok(points.rows().map(at).collect())
    }
}
