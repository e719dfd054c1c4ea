//! What the command and the Python package both do: from tables and settings to a model, and from a
//! model to results that carry their IDs. A front end only parses, calls this, and prints.
//!
//! ```
//! use hermite_bridge::workflow::{Fitting, Input, evaluate};
//! use hermite_bridge::{Schedule, course::Quantity};
//!
//! let file = tempfile::NamedTempFile::new()?.into_temp_path();
//! std::fs::write(&file, "cell,day,x\na,D0,0.5\nb,D0,1.5\nc,D2,2.5\nd,D2,3.5\n")?;
//! let (cells, notes) = (file.to_path_buf(), &|note| eprintln!("{note}"));
//! let model = Fitting::default().fit(&[&cells], &Input::default(), notes, &|_| {})?.model;
//! assert_eq!(model.course.times(), [0.0, 2.0]);
//!
//! let input = Input { at_time: vec!["D0".into()], ..Input::default() };
//! let what = (Quantity::Destination, Schedule::Constant);
//! let ends = evaluate(&model, what, (&cells, &input), None, false, notes)?;
//! assert_eq!(ends.keys, [["a", "b"]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cells;
mod clouds;
mod coefficients;
mod coordinates;
mod distance;
mod doubts;
mod drivers;
mod end_law;
mod evaluation;
mod fit;
mod input;
mod new_points;
mod resolution;
mod results;
mod rows;
mod samples;
mod transitions;
mod validate;
mod values;

pub use cells::{Set, coupling, fates, fates_of, growth_rates, trace};
pub use coefficients::Coefficients;
pub use distance::{Measure, distance};
pub use drivers::{Fate, drivers};
pub use end_law::EndLaw;
pub use evaluation::{Evaluation, drift_by_row, evaluate};
pub use fit::{Fitted, Fitting, Prepared, Stage, model_output};
pub use input::{Input, Notes, Times};
pub use results::{growth, plot};
pub use rows::{read_labels, row_names, with_index};
pub use samples::{Drawing, Integrator, Samples};
pub use transitions::{Sensitivity, Tabulation, stacked};
pub use validate::{Scores, validate, validate_model};
pub use values::{Carried, carry, interpolate, read_values, trends};
