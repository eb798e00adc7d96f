//! `autocache run` with nothing declared.

mod ambient;
mod caches;
mod checkouts;
mod differential;
mod images;
mod inputs;
mod limits;
mod logged;
mod machine;
mod outer_listener;
mod outputs;
mod paths;
mod permissions;
mod processes;
mod reruns;
mod rules;
mod runtimes;
mod signals;
mod sockets;
mod times;
mod tools;
mod variables;
mod watched;

pub use runtimes::install_packages;
pub use watched::Watched;
