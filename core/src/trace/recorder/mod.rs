//! Makes a trace from a step's calls. It never learns a call's result, so it looks for itself at what each call will find.

mod recording;
mod sockets;
mod tree;
mod walk;

pub use recording::Recording;
pub use sockets::Socket;
