//! The library, against closed forms, independent references and plain loops.

mod fitting;
mod gaussian;
mod gradients;
mod hard_cases;
mod models;
mod properties;
mod reference_values;
mod sampling;
mod support;
