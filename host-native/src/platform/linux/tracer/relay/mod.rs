//! Brings a step's calls to the tracer where it cannot have a seccomp listener, as in WSL2.
//!
//! The filter then answers `SECCOMP_RET_TRACE`, which stops the thread for its ptracer. With no ptracer such a call fails, and a
//! step may leave processes running. So the ptracer is a process of its own, the *relay*. It passes each call to the tracer and
//! carries out the answer. Once the tracer has gone it lets every call through, and it ends with the last of the step's threads.
//!
//! | File | Job |
//! | --- | --- |
//! | `start` | Starts the relay, and puts the step under it and the filter. |
//! | `link` | The tracer's end of the connection. |
//! | `wire` | What the two say to each other. |
//! | `server` | The relay's main loop. |
//! | `threads` | What to do at each kind of stop. |
//! | `gift` | Gives a thread a descriptor. |
//! | `debuggers`, `waits` | `ptrace` and `wait` for a step that uses them itself, since a thread can have only one ptracer. |
//! | `ptrace`, `registers` | The kernel's interface. |

mod debuggers;
mod gift;
mod link;
mod ptrace;
#[cfg_attr(target_arch = "aarch64", path = "registers/aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "registers/x86_64.rs")]
mod registers;
mod server;
mod start;
mod threads;
mod waits;
mod wire;

pub(super) use self::link::Link;
pub(super) use self::ptrace::is_ptrace_allowed;
pub use self::server::serve_relay;
pub(super) use self::start::{install, load, receive, trial_filter};
