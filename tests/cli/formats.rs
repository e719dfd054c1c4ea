//! Binary formats, in files that their own libraries wrote (fixtures/formats/make.py).

use hermite_bridge::io::{Dataset, Selection};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const POINTS: [[f64; 2]; 6] =
    [[0.5, 0.0], [-1.25, 2.0], [0.0, 0.75], [3.5, -1.5], [1.0, 0.0], [-0.125, 2.25]];
const FILES: [(&str, &str); 12] = [
    ("plain.npy", ""),
    ("fortran-big-endian.npy", ""),
    ("half.npy", ""),
    ("one.npz", ""),
    ("two.npz", "--embedding points"),
    ("snappy.parquet", ""),
    ("zstd.parquet", ""),
    ("csr.h5ad", "--time-column none"),
    ("csr.h5ad", "--time-column none --embedding X"),
    ("csr.h5ad", "--time-column none --embedding frame"),
    ("csc.h5ad", ""),
    ("dense.h5ad", ""),
];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn every_format_gives_the_same_points() {
    let sandbox = Sandbox::new();
    for (name, options) in FILES {
        assert_eq!(sandbox.points_in(&format!("@/formats/{name}"), options), POINTS, "{name}");
    }
    assert_eq!(
        sandbox.points_in("@/formats/eightfold-integers.npy", ""),
        POINTS.map(|point| point.map(|x| 8.0 * x))
    );
}

#[test]
fn anndata_gives_times_ids_and_weights_from_obs() {
    let sandbox = Sandbox::new();
    let fit = "fit @/formats/csr.h5ad @/formats/csr.h5ad -o m";
    sandbox.run(&format!(
        "{fit} --time-column day --at-time 2,10 --label-column kind --weight-column growth"
    ));
    let expected =
        "path,time,id,x1,x2\n0,0,cell1,-1.25,2.0\n1,0,cell3,3.5,-1.5\n2,0,cell3,3.5,-1.5\n";
    assert_eq!(sandbox.run("sample m --time 0 -n 3"), expected);
    sandbox.fails(fit, 2, &["column day", "--time-column"]);
    sandbox.fails(&format!("{fit} --time-column day"), 2, &["2, 2.5, 10"]);
    sandbox.fails(&format!("{fit} --time-column stage"), 2, &["no column stage", "kind"]);
    sandbox.fails(&format!("{fit} --embedding X_tsne"), 2, &["X_tsne", "X_umap"]);
}

#[test]
fn a_missing_value_or_a_cut_off_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.fails(
        "fit @/formats/missing.parquet @/formats/plain.npy -o m",
        2,
        &["missing.parquet", "row 4, column x"],
    );
    sandbox.fails(
        "fit @/formats/two.npz @/formats/plain.npy -o m",
        2,
        &["other, points", "--embedding"],
    );
    for (name, options) in FILES {
        let whole = fixture(name);
        sandbox.write(name, &whole[..whole.len() - 20]);
        sandbox.fails(&format!("fit {name} {name} {options} -o m"), 2, &[name, "cut off"]);
    }
}

/// Mutated files end in points or an error. `HBRIDGE_CASES` makes it a longer hunt.
#[test]
fn fuzzed_files_never_panic() {
    let (sandbox, mut rng) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let tables = [
        "# t\n,x,y,id\n0,0.5,1,\"a,b\"\n1,1e3,2.5,c\n",
        "x;time\r\n1,5;2\r\n;\r\n2,5;3\r\n",
        "\"x\" \"y\"\n\"1\" 0 1\n\"2\" 2 3",
        "0,1\n0.5,1.5",
    ];
    let mut seeds: Vec<(&str, Vec<u8>)> = tables.map(|table| ("t.csv", table.into())).into();
    seeds.extend(["plain.npy", "one.npz"].map(|name| (name, fixture(name))));
    for case in 0..std::env::var("HBRIDGE_CASES").map_or(20_000, |cases| cases.parse().unwrap()) {
        let (name, mut bytes) = seeds[case % seeds.len()].clone();
        for _ in 0..rng.random_range(1..6) {
            let (at, alphabet) = (rng.random_range(0..bytes.len()), b",;\t \n\r\"#'.-e019x\xe9");
            let byte = if rng.random_bool(0.9) {
                alphabet[rng.random_range(0..alphabet.len())]
            } else {
                rng.random()
            };
            match rng.random_range(0..4) {
                0 => bytes.insert(at, byte),
                1 if bytes.len() > 1 => drop(bytes.remove(at)),
                2 if name == "t.csv" => bytes.truncate(at + 1),
                _ => bytes[at] = byte,
            }
        }
        sandbox.write(name, &bytes);
        let selection = Selection {
            header: [None, None, Some(true), Some(false)][rng.random_range(0..4)],
            ..Selection::default()
        };
        match Dataset::read(sandbox.path().join(name), &selection) {
            Ok(data) => assert!(data.points.values().iter().all(|x| x.is_finite())),
            // That is the message of a caught panic, which only other people's decoders may cause.
            Err(error) => assert!(
                name != "t.csv" || !error.to_string().contains("cannot be decoded"),
                "{:?}",
                String::from_utf8_lossy(&bytes)
            ),
        }
    }
}

#[test]
fn a_model_remembers_its_embedding() {
    let sandbox = Sandbox::new();
    sandbox.run("fit @/formats/csr.h5ad --time-column day --embedding X_umap -o m");
    let starts =
        sandbox.run("sample m --from @/formats/csr.h5ad --at-time 2 --from-time 2 --time 2");
    assert_eq!(column(&starts, 3), [1.25, -3.5]);
}

#[test]
fn the_files_of_other_programs_give_the_same_points() {
    let sandbox = Sandbox::new();
    let points = |name: &str, options: &str| {
        let mut points = sandbox.points_in(
            &format!("@/cases/formats/{name}"),
            &format!("--time-column none {options}"),
        );
        // A partitioned table is in the order of its parts.
        points.sort_by(|a, b| a.partial_cmp(b).unwrap());
        points
    };
    let expected = points("ref.npy", "");
    for name in "c_brotli.parquet c_lz4.parquet df.parquet.gzip dir.parquet emb.parquet spare_interval.parquet \
        spare_list.parquet spare_null.parquet ts_ns.parquet multi.csv.bgz latest.h5ad layers.h5ad n14_compat.h5ad \
        old07.h5ad slash.h5ad t_f2.h5ad zstd.h5ad".split(' ')
    {
        assert_eq!(points(name, ""), expected, "{name}");
    }
    assert_eq!(points("sparse.npz", "").len(), 60);
    assert_eq!(
        points("layers.h5ad", "--embedding counts"),
        points("layers.h5ad", "--embedding layers/counts")
    );
    assert_eq!(points("layers.h5ad", "--embedding raw").len(), 60);
    sandbox.fails(
        "fit @/cases/formats/crc_bad.parquet @/cases/formats/ref.npy -o m",
        2,
        &["damaged"],
    );
}

#[test]
fn every_layout_of_anndata_gives_days_and_labels_and_not_their_codes() {
    let sandbox = Sandbox::new();
    for name in ["old07", "latest", "n14_compat", "slash", "zstd"] {
        assert_eq!(
            sandbox.times(&format!("@/cases/formats/{name}.h5ad --label-column cell_type")),
            [0.0, 2.0, 10.0]
        );
        assert!(
            sandbox.run("transitions m").starts_with("direction,time,fate_time,label,B,NK,T\n"),
            "{name}"
        );
    }
    sandbox.run("fit @/cases/formats/slash.h5ad --label-column CD4/CD8 -o m");
    for name in ["in", "f16"] {
        sandbox.run(&format!("fit @/cases/anndata-small/{name}.h5ad --label-column flag -o m"));
        assert!(
            sandbox.run("transitions m").starts_with("direction,time,fate_time,label,False,True\n")
        );
    }
}
