//! The operators D and C, their derivatives and the risks.
//!
//! With weights aᵢ on the source points Xᵢ and bⱼ on the target points Yⱼ (2.5):
//!
//! ```text
//! D(x) = Σⱼ bⱼ q(x, Yⱼ)/g(Yⱼ)        C[g](y) = Σᵢ aᵢ q(Xᵢ, y)/clip(D(Xᵢ))
//! ```
//!
//! Everything is held as a log, and g enters only through its values on the target.

mod derivative;
mod empirical;
mod marginal;
mod risk;
mod transform;

pub use empirical::{Operator, log_normaliser};
pub use marginal::Marginal;
pub use risk::Loss;
pub use transform::{LogInterval, Transform};
