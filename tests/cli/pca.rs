//! Fitting on principal components.

use hermite_bridge::{Cloud, Model, Points, synthetic};

use crate::support::*;

const CELLS: usize = 400;
const GENES: usize = 150;

/// Correlated genes around a large mean, in cells of two days.
fn expression() -> Points {
    let (factors, loadings) =
        (synthetic::normal(CELLS, 30, 1).unwrap(), synthetic::normal(GENES, 30, 2).unwrap());
    let noise = synthetic::normal(CELLS, GENES, 3).unwrap();
    let value = |(k, noise): (usize, &f64)| {
        let terms = factors.row(k / GENES).iter().zip(loadings.row(k % GENES)).zip(1..);
        100.0 + noise + terms.map(|((z, w), rank)| z * w / f64::from(rank).sqrt()).sum::<f64>()
    };
    Points::new(GENES, noise.values().iter().enumerate().map(value).collect()).unwrap()
}

fn table(points: &Points, genes: &[usize]) -> String {
    let line = |cell: &dyn Fn(usize) -> String| {
        genes.iter().map(|&j| cell(j)).collect::<Vec<_>>().join(",")
    };
    let rows = points
        .rows()
        .enumerate()
        .map(|(k, row)| format!("c{k},{},{}\n", k % 2, line(&|j| row[j].to_string())));
    format!("id,day,{}\n{}", line(&|j| format!("g{j}")), rows.collect::<String>())
}

fn coordinates(table: &str) -> Vec<f64> {
    let first = table.split(',').position(|name| name == "PC1").unwrap();
    cells(table)
        .iter()
        .flat_map(|row| row[first..].iter().map(|cell| cell.parse().unwrap()))
        .collect()
}

#[test]
fn the_components_are_the_leading_eigenvectors_of_the_covariance_on_any_threads() {
    let (sandbox, points) = (Sandbox::new(), expression());
    sandbox.write("t.csv", table(&points, &Vec::from_iter(0..GENES)));
    let [one, seven] = [1, 7].map(|threads| {
        sandbox.run(&format!("fit t.csv --pca 8 --threads {threads} -o m"));
        sandbox.read("m")
    });
    assert!(one == seven);
    let components = Model::from_bytes(&one).unwrap().projection.unwrap().components;
    let cloud = Cloud::from(points.clone());
    let (eigen, mean) = (cloud.covariance().symmetric_eigen(), cloud.mean());
    let mut order = Vec::from_iter(0..GENES);
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let first_cell = coordinates(&sandbox.run("sample m --time 0"));
    for (k, &rank) in order[..8].iter().enumerate() {
        let exact = eigen.eigenvectors.column(rank)
            * eigen.eigenvectors[(eigen.eigenvectors.column(rank).iamax(), rank)].signum();
        let ours: Vec<f64> = components.axes().rows().map(|row| row[k]).collect();
        approx::assert_abs_diff_eq!(ours[..], exact.as_slice(), epsilon = 1e-4);
        let score: f64 = (0..GENES).map(|j| exact[j] * (points.row(0)[j] - mean[j])).sum();
        approx::assert_abs_diff_eq!(first_cell[k], score, epsilon = 1e-3);
    }
}

#[test]
fn the_model_takes_new_genes_in_any_order_and_its_own_samples() {
    let (sandbox, points) = (Sandbox::new(), expression());
    sandbox.write("t.csv", table(&points, &Vec::from_iter(0..GENES)));
    sandbox.write("reversed.csv", table(&points, &Vec::from_iter((0..GENES).rev())));
    sandbox.write("fewer.csv", table(&points, &Vec::from_iter(1..GENES)));
    assert!(
        sandbox
            .run("fit t.csv --pca 3 --growth-rates none -o m")
            .contains("reduced to 3 principal components")
    );
    let fitted = sandbox.run("sample m --time 0");
    assert!(fitted.starts_with("path,time,id,PC1,PC2,PC3\n"));
    sandbox.write("own.csv", &fitted);
    for starts in ["reversed.csv --at-time 0", "own.csv"] {
        let again = coordinates(&sandbox.run(&format!("sample m --from {starts} --time 0")));
        approx::assert_abs_diff_eq!(again[..], coordinates(&fitted)[..], epsilon = 1e-10);
    }
    sandbox.fails("sample m --from fewer.csv --at-time 0", 2, &["g0 is absent"]);
    sandbox.fails("fit t.csv --pca 151 -o m", 2, &["--pca", "150"]);
}

#[test]
fn a_sparse_matrix_has_the_components_of_the_dense_one() {
    let sandbox = Sandbox::new();
    let [dense, sparse @ ..] = ["plain.npy", "csr.h5ad", "csc.h5ad"].map(|name| {
        sandbox.points_in(&format!("@/formats/{name}"), "--pca 1 --time-column none").concat()
    });
    sparse
        .iter()
        .for_each(|sparse| approx::assert_abs_diff_eq!(sparse[..], dense[..], epsilon = 1e-12));
}
