//! Where objects are kept: on a server, or in a folder.

use std::io::{Read, Seek};
use std::time::Duration;

use autocache::internal::RemoteState;
use autocache_core::remote::{Credentials, Listed};

use crate::bazel::Server;
use crate::client::Client;
use crate::folder::Folder;
use crate::{Fault, Result};

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

pub struct Object<'a> {
    pub body: Box<dyn Read + 'a>,
    /// What the backend calls this content, if it can make a write depend on it.
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Put {
    Stored,
    TooLarge,
}

/// What has to be at a name for a write to replace it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expected {
    Anything,
    Nothing,
    Version(String),
}

pub trait Backend: Sync {
    /// `None` if there is no such object. An object whose stated length is over `most` is refused without being read.
    fn get(&self, name: &str, most: u64) -> Result<Option<Object<'_>>>;

    fn has(&self, name: &str) -> Result<bool>;

    fn put(&self, name: &str, body: &mut dyn Source) -> Result<Put>;

    /// Returns false if something else is there than was `expected`. A server may ignore the condition.
    fn put_if(&self, name: &str, bytes: &[u8], expected: &Expected) -> Result<bool>;

    /// Adds the credentials that requests are made with.
    fn add_credentials(&self, _all: &mut Credentials) {}

    fn listable(&self) -> Option<&dyn Listable> {
        None
    }
}

/// A backend whose objects can be listed and removed.
pub trait Listable: Sync {
    fn list(&self) -> Result<Vec<Listed>>;

    /// It is no failure if the object has gone already.
    fn remove(&self, name: &str) -> Result<()>;
}

/// `patience` is how long one request may wait, in all, for a server that asks us to slow down.
pub fn open(state: &RemoteState, patience: Duration) -> Result<Box<dyn Backend>> {
    let url = &state.remote.url;
    Ok(match url.split_once(':') {
        Some(("file", _)) => Box::new(Folder::new(url)?),
        Some(("s3", _)) => Box::new(Client::new(state, patience)?),
        _ => Box::new(Server::new(Client::new(state, patience)?)),
    })
}

pub fn oversized(name: &str) -> Fault {
    Fault(format!("its object {name} is larger than the limit"))
}
