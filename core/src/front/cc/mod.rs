//! What `autocache cc` knows of gcc and clang.

mod arguments;
mod build_folder;
mod context;
mod dependency_file;
mod directives;
mod driver;
mod farm;
mod inference;
mod launchers;
mod layout;
pub(super) mod locale;
mod lookups;
mod modes;
mod options;
mod outline;
mod parser;
mod placeholders;
mod pragmas;
mod prefix_maps;
mod processor;
mod remap;
mod response;
mod review;
mod sharing;
mod spelling;
mod survey;
mod variables;

pub use arguments::{Compile, Language};
pub use build_folder::{BuildFolder, Crossings};
pub use context::Invocation;
pub use dependency_file::{Family, Template, prerequisites};
pub use driver::{Compiler, Driver};
pub use farm::Farm;
pub use inference::{is_precompiled, precompiled_forms, rivals};
pub use launchers::{CacheSettings, check_skippable, is_cache, launcher_words};
pub use locale::digest_of_charset;
pub use lookups::digest_of_answer;
pub use modes::without_modes;
pub use outline::{Outline, Preprocessor};
pub(crate) use placeholders::{has_placeholders, is_placeholder};
pub use processor::digest_of_processor;
pub use remap::{likely_source, remap_flags, remap_position};
pub use response::{MAX_RESPONSE_BYTES, expand_response_files};
pub use review::{Review, Text, Watch};
pub use survey::{Commands, is_real_tool, reads_more};
pub use variables::mark_rust_libraries;
pub(crate) use variables::steers_toolchain;

use crate::base::{Cause, Reason, show};

/// The reason that an argument makes a command run uncached. `why` follows "it".
fn not_understood(argument: &[u8], why: &str) -> Reason {
    Cause::NotUnderstood
        .about(show(argument))
        .because(format_args!("it {why}"))
}
