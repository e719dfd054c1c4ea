//! Keyword arguments, as the library's options.

use std::sync::Arc;

use hermite_bridge::Choice;
use hermite_bridge::io::{PerPoint, Selection};
use hermite_bridge::workflow::{Input, Times};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::Depythonizer;
use serde::de::DeserializeOwned;

use crate::runtime::raise;
use crate::tables::table;

/// How to read data, from a dictionary that has every key.
pub struct Reader(pub Input);

impl FromPyObject<'_, '_> for Reader {
    type Error = PyErr;

    fn extract(options: Borrowed<PyAny>) -> PyResult<Self> {
        input(&options).map(Self)
    }
}

fn input(options: &Bound<PyAny>) -> PyResult<Input> {
    let get = |key: &str| options.get_item(key);
    let per_point = |key: &str| -> PyResult<Option<PerPoint>> {
        let value = get(key)?;
        if let Ok(name) = value.extract::<Option<String>>() {
            return Ok(name.map(PerPoint::Named));
        }
        let values =
            table(&value).map_err(|cause| PyValueError::new_err(format!("{key}: {cause}")))?;
        Ok(Some(PerPoint::Values(Arc::new(values))))
    };
    let selection = Selection {
        columns: get("columns")?.extract()?,
        id_column: per_point("id_column")?,
        label_column: per_point("label_column")?,
        group_column: per_point("group_column")?,
        time_column: per_point("time_column")?,
        weight_column: per_point("weight_column")?,
        source_weights: per_point("source_weights")?,
        target_weights: per_point("target_weights")?,
        growth_rates: per_point("growth_rates")?,
        header: get("header")?.extract()?,
        ..Selection::default()
    };
    let times = get("times")?;
    Ok(Input {
        selection,
        embeddings: get("embedding")?.extract()?,
        at_time: get("at_time")?.extract()?,
        times: match times.extract::<Option<Vec<String>>>() {
            Ok(list) => list.map(Times::List),
            Err(_) => Some(Times::Labels(times.extract()?)),
        },
        pca: get("pca")?.extract()?,
        normalise: get("normalise")?
            .extract::<Option<String>>()?
            .map(|word| Choice::choose("normalise", &word))
            .transpose()
            .map_err(raise)?,
    })
}

/// Options that the command has too, from a dictionary.
pub struct Options<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Options<T> {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Self> {
        let options = serde_path_to_error::deserialize(&mut Depythonizer::from_object(&given));
        options.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}
