//! The local side of a remote. All network code is in a separate program, `autocache-remote`, which a local hit never starts.

mod credentials;
mod fetch;
mod helper;
mod inner;
mod lease;
mod outbox;
pub mod secrets;
mod settings;
mod state;
mod team;

pub use credentials::{aws_files, find_leak, known_credentials};
pub use helper::{Helper, Job, Missed, Reply, Requester, Task, Turn, receive, send};
pub(crate) use inner::{pass_outward, take_from_inner_steps};
pub(crate) use lease::Lease;
pub use lease::SLOW_STEP;
pub use settings::{Remote, SecretFiles};
pub(crate) use settings::{parse_keys, parse_url};
pub use state::{Direction, RemoteState, StateFile};
pub use team::remember_team_steps;
pub(crate) use team::team_records;
