//! Every decision that AutoCache makes: keys, records, fences, miss reasons and eviction.
//!
//! This crate has no ambient authority. It reads files through the [`base::Files`] capability,
//! takes the time as an argument (nanoseconds since the Unix epoch), and never touches storage:
//! hosts hand it bytes and carry out the plans that it returns. Hosts reach it through [`Core`].
//!
//! It is a part of the hosts, which pin its exact version, and not an interface of its own.
//! Programs use the `autocache` crate or the WIT worlds.

#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod check;
mod contract;
#[doc(hidden)]
pub mod front;
#[doc(hidden)]
pub mod gc;
#[doc(hidden)]
pub mod lookup;
#[doc(hidden)]
pub mod page;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod remote;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod verification;

#[doc(hidden)]
pub use contract::{Core, Linked};
