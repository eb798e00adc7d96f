//! Every decision that AutoCache makes: keys, records, fences, miss reasons and eviction.
//!
//! This crate has no ambient authority. It reads files through the [`files::Files`] capability,
//! takes the time as an argument (nanoseconds since the Unix epoch), and never touches storage:
//! hosts hand it bytes and carry out the plans that it returns. Hosts reach it through [`Core`].
//!
//! It is a part of the hosts, which pin its exact version, and not an interface of its own.
//! Programs use the `autocache` crate or the WIT worlds.

#[doc(hidden)]
pub mod candidates;
#[doc(hidden)]
pub mod command;
#[doc(hidden)]
pub mod compiler;
mod contract;
#[doc(hidden)]
pub mod digest;
mod envelope;
#[doc(hidden)]
pub mod environment;
#[doc(hidden)]
pub mod explain;
#[doc(hidden)]
pub mod fence;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod fingerprint;
#[doc(hidden)]
pub mod gc;
mod glob;
#[doc(hidden)]
pub mod inputs;
#[doc(hidden)]
pub mod observation;
#[doc(hidden)]
pub mod outputs;
#[doc(hidden)]
pub mod path;
#[doc(hidden)]
pub mod place;
#[doc(hidden)]
pub mod plugin;
#[doc(hidden)]
pub mod reason;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod remote;
#[doc(hidden)]
pub mod summary;
#[doc(hidden)]
pub mod survey;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod verification;

#[doc(hidden)]
pub use contract::{Core, Linked};
