//! What `autocache cc` knows of gcc and clang.

mod arguments;
mod context;
mod dependency_file;
mod driver;
mod inference;
mod options;
mod parser;
mod placeholders;
mod response;
mod review;
mod sharing;
mod variables;

pub use arguments::{Compile, Language};
pub use context::Invocation;
pub use dependency_file::{Family, Template, prerequisites};
pub use driver::{Compiler, Driver};
pub use inference::rivals;
pub(crate) use placeholders::{has_placeholders, is_placeholder};
pub use response::{MAX_RESPONSE_BYTES, expand_response_files};
pub use review::{Review, Text, Watch};

use crate::base::{Cause, Reason, show};

/// The reason that an argument makes a command run uncached. `why` follows "it".
fn not_understood(argument: &[u8], why: &str) -> Reason {
    Cause::NotUnderstood
        .about(show(argument))
        .because(format_args!("it {why}"))
}
