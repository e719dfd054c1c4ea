//! The library, against closed forms, independent references and plain loops.

mod courses;
mod defaults;
mod distances;
mod estimates;
mod fitting;
mod gaussian;
mod gradients;
mod hard_cases;
mod minimiser;
mod mixture;
mod mlp;
mod models;
mod pairing;
mod processes;
mod properties;
mod reference_values;
mod relaxed_courses;
mod sampling;
mod semi_dual;
mod solver;
mod support;
mod unbalanced;
mod validation;
mod wild;
