//! Learn a Schrödinger bridge between two point clouds, and sample from it.
//!
//! The bridge is the random process closest to Brownian motion that starts in one cloud and ends in
//! the other. It is set by one positive function, the potential g, which this crate fits by
//! minimising an empirical residual. Equation numbers refer to Belomestny, Naumov, Puchkin and
//! Suchkov, *Schrödinger bridge problem via empirical risk minimization*.
//!
//! Build a [`Problem`], [fit](Problem::fit) it to get a [`Bridge`] and a [`Report`], and
//! [sample](Bridge::sample):
//!
//! ```
//! use hermite_bridge::{Class, FitOptions, Problem, Sampling, synthetic};
//!
//! let source = synthetic::swiss_roll(1000, 1)?;
//! let target = synthetic::s_curve(1000, 2)?;
//! let (bridge, report) = Problem::with_epsilon(source, target, 0.25)?.fit(&FitOptions::default())?;
//! assert_eq!(report.potential, Class::Sinkhorn);
//! assert!(report.marginal_error <= 0.001);
//!
//! let paths = bridge.sample(&Sampling::at(&[0.5, 1.0]))?;
//! let halfway = &paths.positions[0];
//! assert_eq!((halfway.len(), halfway.dim()), (1000, 2));
//! # Ok::<(), hermite_bridge::Error>(())
//! ```
//!
//! The items at the root are all that most programs need. Work runs on the current
//! [rayon](https://docs.rs/rayon) pool, and the number of threads never changes a result.
//!
//! # Layout
//!
//! Data flows one way: files → clouds → fit → bridge → paths → files. Each folder uses only those above it.
//!
//! | Folder | Holds |
//! |---|---|
//! | `cloud` | [`Points`], their weights, and their principal components |
//! | [`hermite`] | Hermite functions, polynomials and quadrature |
//! | [`kernel`] | All Gaussian sums, on SIMD and on CUDA |
//! | `diffusion` | The reference process |
//! | [`metrics`] | Distances between clouds |
//! | `problem.rs`, [`operator`], [`solver`] | Two clouds and their process; the operator C; its fixed point |
//! | `pairing` | A [`Pairing`] of small batches, without a model |
//! | [`synthetic`] | Toy clouds, and problems with known answers |
//! | [`potential`] | The functions g |
//! | [`law`] | Where a path ends: on the target's points, or by a learned mixture or Hermite density |
//! | `bridge` | One interval: a [`Plan`] between the points, or a [`Learned`] law |
//! | `paths` | The [`Sampler`], and the [`Interpolation`] between snapshots |
//! | [`fit`] | The minimisers, the choice of degree, and the [`Report`] |
//! | [`course`] | Several snapshots: chains of plans, fates, growth and tuning |
//! | [`plot`], [`io`] | Pictures; tables, and the [`Index`](io::Index) by which rows are matched |
//! | [`model`] | A course with its cells, and its file |
//! | [`workflow`] | From tables to a model, and from a model to labelled results |
//! | `cli` | The `hbridge` command, and the options of fits and paths, which Python shares |

#![warn(missing_docs)]

mod bridge;
mod cancellation;
mod choice;
#[cfg(feature = "cli")]
pub mod cli;
mod cloud;
pub mod course;
mod diffusion;
mod error;
pub mod fit;
pub mod hermite;
pub mod io;
pub mod kernel;
pub mod law;
pub mod metrics;
pub mod model;
mod numeric;
pub mod operator;
mod pairing;
mod paths;
pub mod plot;
pub mod potential;
mod problem;
pub mod solver;
pub mod synthetic;
pub mod workflow;

pub use bridge::{Bridge, Law, Learned, Plan};
pub use cancellation::Cancellation;
pub use choice::Choice;
pub use cloud::{Cloud, MAX_COORDINATE, MAX_DIMENSION, Points};
pub use course::{Course, Dynamics, Motion, Noise, Snapshot};
pub use diffusion::{Diffusion, Entries, MAX_PROCESS_DIMENSION, Process, Schedule};
pub use error::{Advice, Error, Remedy, Result, Value};
pub use fit::{FitOptions, Progress, Report, Training};
pub use kernel::Device;
pub use model::Model;
pub use operator::Loss;
pub use pairing::Pairing;
pub use paths::{Birth, Interpolation, Method, Paths, Sampler, Sampling};
pub use potential::Class;
pub use problem::{Problem, Relaxation};
