//! Stands in for the library that finds a build's steps, on a system that has none.

use std::path::Path;

pub(crate) const LIBRARY: &[u8] = &[];

pub(crate) fn can_preload_into(_program: &Path) -> bool {
    false
}

pub(crate) fn gains_privileges(_program: &Path) -> bool {
    false
}

pub(crate) fn preloadable(_library: &Path) -> std::io::Result<std::path::PathBuf> {
    Err(std::io::ErrorKind::Unsupported.into())
}

pub(crate) fn copy_in_memory() -> std::io::Result<std::path::PathBuf> {
    Err(std::io::ErrorKind::Unsupported.into())
}

pub(crate) fn system_name() -> String {
    String::new()
}

pub(crate) fn try_out(_library: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

pub(crate) enum Mailbox {}

impl Mailbox {
    pub(crate) fn create(_id: &str) -> std::io::Result<(Self, std::path::PathBuf)> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn open(_path: &Path, _id: &str) -> Option<Self> {
        None
    }

    pub(crate) fn send(&self, _line: &[u8]) {
        match *self {}
    }

    pub(crate) fn receive(&mut self) -> Option<Vec<u8>> {
        match *self {}
    }
}
