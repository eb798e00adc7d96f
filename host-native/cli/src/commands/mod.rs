//! One module for each group of commands.

pub mod build;
pub mod cc;
pub mod config;
pub mod digest;
pub mod doctor;
pub mod entries;
pub mod explain;
mod history;
pub mod init;
pub mod maintain;
pub mod named;
pub mod plugin;
mod record;
pub mod remote;
pub mod report;
pub mod run;
pub mod stats;

use autocache::CacheError;
use autocache::internal::{Answer, Flags, Settings, Store};

use crate::output;

/// The exit status of every command that does not run a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    /// A miss, or damage found.
    Negative = 1,
    WrongCall = 2,
}

impl Status {
    fn success_if(holds: bool) -> Self {
        if holds { Self::Success } else { Self::Negative }
    }
}

pub type Result<T = Status> = std::result::Result<T, CacheError>;

fn open_store() -> Result<Store> {
    Settings::load(Flags::default())?.open_store()
}

/// Unwraps an answer from the index, and warns if the index could not be brought up to date.
fn answered<T>(answer: Answer<T>) -> T {
    if let Some(trouble) = answer.trouble {
        output::warning(format_args!(
            "{trouble}; counts and use times may leave out some steps"
        ));
    }
    answer.value
}
