//! The library, against closed forms, independent references and plain loops.

mod courses;
mod distances;
mod fitting;
mod gaussian;
mod gradients;
mod hard_cases;
mod mlp;
mod models;
mod properties;
mod reference_values;
mod sampling;
mod support;
mod unbalanced;
