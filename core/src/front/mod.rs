//! What each front end puts in its keys, and what it knows about its tools. `record::StepKind` lists them.

pub mod build;
pub mod cc;
mod environment;
mod hidden;
mod libraries;
mod moved;
pub mod named;
pub mod plugin;
mod rules;
pub mod run;
pub mod rust;

pub use environment::{EnvironmentRules, Treatment, Variable, check_variable_name};
pub use hidden::HiddenVariables;
pub use libraries::folders_with_libraries;
pub use moved::{MovedFolders, path_in_link};
pub use rules::{StepRule, StepSettings};
