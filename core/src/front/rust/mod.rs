//! The Rust front end: a run of rustc, or of a cargo build script. `docs/reference/rust.md` describes it for users.
//!
//! Both run code that may read anything, so the key has only the command line, and a record has every file and variable that
//! the run was seen to read.

mod anchors;
mod arguments;
mod code;
mod dependency_file;
mod key;
mod names;
mod paths;
mod review;
mod script;
mod shared_space;
mod sources;
mod template;
mod tokens;
mod variables;

pub use anchors::{Anchor, Anchors, target_folder, toolchain_folder};
pub use arguments::Arguments;
pub use arguments::is_rustc;
pub use code::Inputs;
pub use key::{Invocation, Work};
pub(crate) use names::made_by;
pub use names::name_dependency;
pub use review::Review;
pub use script::Script;
pub use shared_space::can_share_space;
pub use template::Text;
