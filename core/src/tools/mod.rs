//! What we know of the programs that a step may run.

mod caches;
mod call;
mod languages;
mod logs;
mod make;
mod program;
mod readers;
mod reruns;
mod steps;
mod table;

pub(crate) use caches::{CACHES, Cache, CacheKind, CacheSet};
pub(crate) use call::is_inline;
pub use call::program_and_script;
pub use languages::Language;
pub(crate) use languages::{LANGUAGES, Languages, Sign, Signs};
pub use logs::is_log;
pub use make::MakeFlags;
pub use program::Program;
pub(crate) use program::is_installed;
pub(crate) use readers::Reader;
pub use reruns::ignores_old_outputs;
pub(crate) use reruns::{Actor, Folders, Rerun};
pub(crate) use steps::{
    COMPILER_CACHES, Family, Mode, Recognised, interpreter_names, is_never_a_step, is_toolchain,
    recognise, step_names,
};
pub(crate) use table::{BUNDLED_CONFIGURATION, TimeUse};
