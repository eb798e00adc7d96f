//! What we know of the programs that a step may run. `table.rs` has one row for each.

mod arguments;
mod asks;
mod bookkeeping;
mod caches;
mod clang_tidy;
pub(crate) mod cmake;
mod command_line;
mod compile_commands;
mod computed;
mod diagnostics;
mod dissection;
mod languages;
mod logs;
mod make;
mod mentions;
mod path_forms;
mod program;
mod row;
mod steps;
mod table;
mod variables;
mod words;

pub(crate) use asks::{Ask, Asks};
pub(crate) use bookkeeping::{has_bookkeeping, without_bookkeeping};
pub(crate) use caches::{CACHES, CacheKind};
pub(crate) use clang_tidy::words_in_filters;
pub(crate) use command_line::is_inline;
pub use command_line::program_and_script;
pub(crate) use compile_commands::{COMPILE_COMMANDS, entries_for, linted_sources};
pub(crate) use computed::is_of_autotools;
pub use diagnostics::is_ordinary_failure;
pub(crate) use dissection::takes_path_apart;
pub(crate) use languages::Language;
pub use logs::is_log;
pub use make::MakeFlags;
pub(crate) use mentions::{Mention, Syntax, has_words_of, is_compressed, is_odd_name, leading_to};
pub(crate) use path_forms::{
    Fit, Pieces, fits_in_file, fits_in_printed, has_hashed_texts, hashed_texts, sorted_paths,
};
pub use program::{Handling, ignores_old_outputs};
pub(crate) use program::{Program, is_installed};
pub(crate) use row::{Family, Folders, Kind, Rerun, TimeUse, Trait};
pub(crate) use steps::{
    Mode, Recognised, frequent_calls, interpreter_names, is_never_a_step, recognise, step_names,
};
pub use steps::{starts_unseen, tests_the_compiler};
pub(crate) use table::kind_of;
pub(crate) use variables::{DISPLAY, HOME_AND_PATH, OF_EVERY_PROGRAM, OF_GO, display_variables};
