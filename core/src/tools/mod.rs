//! What we know of the programs that a step may run.

mod make;
mod program;
mod table;

pub use make::MakeFlags;
pub use program::{Language, Program};
pub(crate) use table::TimeUse;
