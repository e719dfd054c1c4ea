//! Python's data as tables. `_inputs.py` takes the objects apart, as far as it is asked to.

use std::path::{Path, PathBuf};

use hermite_bridge::Error;
use hermite_bridge::io::{
    AnnData, Contents, Index, Indexed, Matrix, Reading, Selection, Source, Sparse, Table,
};
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

/// A path, or one of the classes of `_inputs.py`.
#[derive(FromPyObject)]
pub enum Data {
    File(PathBuf),
    Memory(PathBuf, Py<PyAny>),
}

#[derive(FromPyObject)]
pub enum Column<'py> {
    Floats(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    /// With whether it may turn out to be numbers.
    Text(Vec<String>, bool),
}

impl From<Column<'_>> for Contents {
    fn from(column: Column) -> Self {
        match column {
            Column::Floats(values) => Self::numbers(values.as_array().to_vec()),
            Column::Integers(values) => {
                Self::integers(values.as_array().iter().map(|&it| Some(it.into())))
            }
            Column::Text(cells, true) => Self::untyped(cells),
            Column::Text(cells, false) => Self::Text(cells),
        }
    }
}

#[derive(FromPyObject)]
enum Floats<'py> {
    Double(PyReadonlyArrayDyn<'py, f64>),
    Single(PyReadonlyArrayDyn<'py, f32>),
}

impl Floats<'_> {
    fn widened(&self) -> Reading<Vec<f64>> {
        fn copy(values: &[impl Copy + Into<f64>]) -> Reading<Vec<f64>> {
            Error::check_memory(8 * values.len())?;
            Ok(values.iter().map(|&value| value.into()).collect())
        }
        match self {
            Self::Double(values) => copy(values.as_slice()?),
            Self::Single(values) => copy(values.as_slice()?),
        }
    }
}

pub type Named<'py> = (String, Column<'py>);

/// What the `parts` of data in memory can be.
#[derive(FromPyObject)]
enum Parts<'py> {
    #[pyo3(from_item_all)]
    Sparse {
        shape: (usize, usize),
        indptr: PyReadonlyArray1<'py, usize>,
        indices: PyReadonlyArray1<'py, u32>,
        values: Floats<'py>,
        names: Option<Vec<String>>,
    },
    #[pyo3(from_item_all)]
    Dense { shape: Vec<usize>, values: Floats<'py>, names: Option<Vec<String>> },
    #[pyo3(from_item_all)]
    Frame { index: Option<Named<'py>>, columns: Vec<Named<'py>> },
    /// A matrix, all of whose columns are values.
    #[pyo3(from_item_all)]
    Values { index: Named<'py>, matrix: Bound<'py, PyAny> },
}

/// A value for each cell, and any index.
pub struct Given<T>(pub Indexed<T>);

impl<'py, T: FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for Given<T> {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (values, named): (Vec<T>, Option<Named>) = pair.extract()?;
        Ok(Self(Indexed { index: named.map_or(Index::Positions(values.len()), index), values }))
    }
}

pub fn index((name, column): Named) -> Index {
    Index::of(&name, &column.into())
}

/// The table that a dictionary of parts describes.
pub fn table(parts: &Bound<PyAny>) -> Reading<Table> {
    match parts.extract()? {
        Parts::Dense { shape, values, names: None } => Table::of_array(&shape, values.widened()?),
        Parts::Dense { shape, values, names } => {
            let width = shape.last().copied().unwrap_or(0);
            Table::of_matrix(Matrix::Dense { width, values: values.widened()? }, names)
        }
        Parts::Sparse { shape, indptr, indices, values, names } => {
            let parts =
                (indptr.as_slice()?.to_vec(), indices.as_slice()?.to_vec(), values.widened()?);
            let sparse =
                Sparse::compressed(shape, true, parts).ok_or("its sparse matrix is damaged")?;
            Table::of_matrix(Matrix::Sparse(sparse), names)
        }
        Parts::Values { index: (name, keys), matrix } => {
            table(&matrix)?.with_index(name, keys.into())
        }
        Parts::Frame { index, columns } => {
            let cells = |(name, column): Named| (name, column.into());
            Table::of_frame(index.map(cells), columns.into_iter().map(cells).collect())
        }
    }
}

/// An object whose methods are called for its parts.
struct Object<'a, 'py>(&'a Bound<'py, PyAny>);

impl<'py> Object<'_, 'py> {
    /// Calls a method, with an exception's own words as the complaint.
    fn call(&self, method: &str, argument: Option<&str>) -> Reading<Bound<'py, PyAny>> {
        let result = match argument {
            Some(argument) => self.0.call_method1(method, (argument,)),
            None => self.0.call_method0(method),
        };
        Ok(result.map_err(|error| error.value(self.0.py()).to_string())?)
    }
}

impl AnnData for Object<'_, '_> {
    fn matrices(&self) -> Reading<Vec<String>> {
        Ok(self.call("matrices", None)?.extract()?)
    }

    fn matrix(&self, path: &str) -> Reading<Table> {
        table(&self.call("matrix", Some(path))?)
    }

    fn loadings(&self) -> Option<Table> {
        table(&self.call("loadings", None).ok()?).ok()
    }

    fn index(&self) -> Reading<(String, Contents)> {
        let (name, column): Named = self.call("index", None)?.extract()?;
        Ok((name, column.into()))
    }

    fn annotations(&self) -> Reading<Vec<String>> {
        Ok(self.call("annotations", None)?.extract()?)
    }

    fn annotation(&self, name: &str) -> Reading<Contents> {
        Ok(self.call("annotation", Some(name))?.extract::<Column>()?.into())
    }
}

impl Source for Data {
    fn name(&self) -> &Path {
        let (Self::File(name) | Self::Memory(name, _)) = self;
        name
    }

    fn table(&self, selection: &Selection) -> Reading<Table> {
        match self {
            Self::File(path) => path.table(selection),
            Self::Memory(_, object) => Python::attach(|py| {
                let object = Object(object.bind(py));
                match object.0.hasattr("matrices")? {
                    true => Table::of_anndata(&object, selection),
                    false => table(&object.call("parts", None)?),
                }
            }),
        }
    }
}

pub fn sources(data: &[Data]) -> Vec<&dyn Source> {
    data.iter().map(|data| data as &dyn Source).collect()
}
