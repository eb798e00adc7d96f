//! What each front end puts in its keys, and what it knows about its tools. `record::StepKind` lists them.

pub mod cc;
mod environment;
pub mod named;
pub mod plugin;
pub mod run;

pub use environment::{EnvironmentRules, Treatment, Variable};
