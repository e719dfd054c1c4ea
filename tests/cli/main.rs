//! `hbridge`, run as a user runs it.

mod commands;
mod courses;
mod disguises;
mod dynamics;
mod formats;
mod groups;
mod matching;
mod mixture;
mod models;
mod pca;
mod refusals;
#[cfg(target_os = "linux")]
mod resources;
mod support;
mod tables;
mod times;
mod transitions;
mod untidy;
mod values;
