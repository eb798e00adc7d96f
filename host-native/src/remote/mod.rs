//! The local side of a remote. All network code is in a separate program, `autocache-remote`, which a local hit never starts.

mod fetch;
mod helper;
mod outbox;
mod settings;
mod state;

pub use helper::{Helper, Job, Reply, Requester, Task, receive, send};
pub use settings::{Remote, public_key, public_key_text};
pub(crate) use settings::{parse_keys, parse_url};
pub use state::{Direction, RemoteState, StateFile};
