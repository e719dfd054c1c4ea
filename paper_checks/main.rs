//! The proof companion: a test for each statement of Belomestny, Naumov, Puchkin and Suchkov,
//! *Schrödinger bridge problem via empirical risk minimization*.
//!
//! Each test runs the product's own code, and prints its row of paper_checks/README.md. Where the
//! paper is wrong as printed, one test gives the counterexample and another the corrected form.
//! `PAPER_SEED` changes every random draw.

mod algorithms;
mod approximation;
mod assumptions;
mod bargmann;
mod class;
mod density;
mod envelopes;
mod estimator;
mod lipschitz;
mod ornstein_uhlenbeck;
mod rates;
mod setting;
mod study;
mod support;
