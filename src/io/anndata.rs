//! How AnnData becomes a table, whether it is in a file or in memory.

use super::complaint::{Reading, list};
use super::selection::{Selection, is_same};
use super::table::{Contents, Form, Role, Table};
use crate::cloud::Matrix;
use crate::{Advice, Value};

/// The parts of an AnnData object.
pub trait AnnData {
    /// Its matrices, as `obsm/NAME`, `X`, `layers/NAME` and `raw/X`.
    fn matrices(&self) -> Reading<Vec<String>>;

    /// One of those, with the names of its columns if it has any.
    fn matrix(&self, path: &str) -> Reading<Table>;

    /// `varm/PCs`, if it has them.
    fn loadings(&self) -> Option<Table>;

    /// The name and the cells of the index of `obs`.
    fn index(&self) -> Reading<(String, Contents)>;

    /// The names of the columns of `obs`.
    fn annotations(&self) -> Reading<Vec<String>>;

    /// One of those.
    fn annotation(&self, name: &str) -> Reading<Contents>;
}

impl Table {
    /// The embedding that `selection` asks for, the index, and the columns of `obs` that it may need.
    pub fn of_anndata(data: &impl AnnData, selection: &Selection) -> Reading<Self> {
        let path = choose(
            &data.matrices()?,
            selection.embedding.as_deref().or(selection.expected.embedding.as_deref()),
        )?;
        let mut table = data.matrix(&path)?;
        let axes = data.loadings().and_then(|it| it.matrix).map(Matrix::into_values);
        let loadings = axes
            .map(|it| (it.len(), it.iter().map(|it| it.abs()).filter(|it| it.is_finite()).sum()));
        table.form = Form { embedding: Some(short(&path).into()), loadings, ..table.form };
        let (name, index) = data.index()?;
        table.push(Role::Index, name, index)?;
        for name in data.annotations()? {
            match selection.mentions(&name) {
                true => {
                    let cells = data
                        .annotation(&name)
                        .map_err(|cause| format!("obs column {name}: {cause}"))?;
                    table.annotate(&name, cells)?;
                }
                false => table.unread.push(name),
            }
        }
        Ok(table)
    }
}

/// What users call a matrix.
fn short(path: &str) -> &str {
    if path == "raw/X" { "raw" } else { path.strip_prefix("obsm/").unwrap_or(path) }
}

fn choose(paths: &[String], key: Option<&str>) -> Reading<String> {
    let has_embeddings = paths.iter().any(|path| path.starts_with("obsm/"));
    let key = key.unwrap_or(if has_embeddings { "X_pca" } else { "X" });
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|path| short(path) == key,
        &|path| is_same(path, &key.replace([':', '.'], "/")) || is_same(short(path), key),
        &|path| path.strip_prefix("layers/").is_some_and(|layer| is_same(layer, key)),
    ];
    let only = |test: &&dyn Fn(&str) -> bool| match paths
        .iter()
        .filter(|path| test(path))
        .collect::<Vec<_>>()[..]
    {
        [path] => Some(path.clone()),
        _ => None,
    };
    tests.iter().find_map(only).ok_or_else(|| {
        if paths.is_empty() {
            return "it has neither X nor an embedding".into();
        }
        let choices = list(&paths.iter().map(|path| short(path)).collect::<Vec<_>>());
        Advice::new(format!("it has no embedding {key}, but {choices}"))
            .pass("embedding", Value::Open, "to pick one")
            .into()
    })
}
