//! The builder for one call of a plugin.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use autocache::internal::Reuse;

use crate::sandbox::{Access, Grant, Limits};

/// One call of a plugin, built up as a [`std::process::Command`] is.
///
/// The plugin sees its current folder as a read-only `/`, and inherits no variable. It has this
/// process's standard streams.
#[derive(Clone, Debug)]
pub struct Plugin {
    pub(crate) file: PathBuf,
    pub(crate) folder: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) stdin: Option<Arc<[u8]>>,
    pub(crate) limits: Limits,
    pub(crate) reuse: Reuse,
    pub(crate) name: Option<String>,
}

impl Plugin {
    /// `file` is a WASI preview 1 module or a WASI 0.2 command component.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            folder: ".".into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            grants: Vec::new(),
            stdin: None,
            limits: Limits::default(),
            reuse: Reuse::Allowed,
            name: None,
        }
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable. Only a hash of its value is stored.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        let name = name.into();
        self.variables.retain(|(other, _)| *other != name);
        self.variables.push((name, value.into()));
        // Sorted by name, so that the order of these calls does not affect the key.
        self.variables.sort();
        self
    }

    /// Sets the folder that is the plugin's `/`. The plugin's file and its grants are relative to it.
    pub fn current_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.folder = folder.into();
        self
    }

    /// Lets the plugin read `folder`. The plugin sees it at the same path, relative to the plugin's `/`.
    pub fn dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.grant(folder.into(), None, Access::Read)
    }

    /// Lets the plugin read `folder`, which it sees as `name`.
    pub fn dir_as(&mut self, folder: impl Into<PathBuf>, name: impl Into<PathBuf>) -> &mut Self {
        self.grant(folder.into(), Some(name.into()), Access::Read)
    }

    /// As [`dir`](Self::dir), and puts all of `folder` in the key as one digest. A page that has not downloaded the folder can
    /// then use the result.
    pub fn whole(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.dir(folder).last_grant_is_whole()
    }

    /// As [`whole`](Self::whole), for a folder that the plugin sees as `name`.
    pub fn whole_as(&mut self, folder: impl Into<PathBuf>, name: impl Into<PathBuf>) -> &mut Self {
        self.dir_as(folder, name).last_grant_is_whole()
    }

    /// As [`dir`](Self::dir), and lets it write there. The folder is made if it is missing.
    pub fn out(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.grant(folder.into(), None, Access::Write)
    }

    /// As [`dir_as`](Self::dir_as), and lets it write there. The folder is made if it is missing.
    pub fn out_as(&mut self, folder: impl Into<PathBuf>, name: impl Into<PathBuf>) -> &mut Self {
        self.grant(folder.into(), Some(name.into()), Access::Write)
    }

    /// Gives the plugin these bytes as its standard input, and puts them in the key.
    pub fn stdin(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.stdin = Some(bytes.into().into());
        self
    }

    /// Limits the time that a run takes, not counting compilation. The default is 60 seconds.
    pub fn timeout(&mut self, time: Duration) -> &mut Self {
        self.limits.time = time;
        self
    }

    /// Limits the plugin's memory. The default is 2 GB.
    pub fn max_memory(&mut self, bytes: u64) -> &mut Self {
        self.limits.memory = bytes;
        self
    }

    /// Limits all that the plugin writes, prints and puts in the cache. The default is 500 MB.
    pub fn max_output(&mut self, bytes: u64) -> &mut Self {
        self.limits.output = bytes;
        self
    }

    /// Runs the plugin even on a hit, reusing no part, and replaces what was stored.
    pub fn force(&mut self) -> &mut Self {
        self.reuse(Reuse::Force)
    }

    /// Labels the step for `autocache list` and `autocache explain`.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.name = Some(name.into());
        self
    }

    #[doc(hidden)]
    pub fn reuse(&mut self, reuse: Reuse) -> &mut Self {
        self.reuse = reuse;
        self
    }

    fn grant(&mut self, folder: PathBuf, seen_as: Option<PathBuf>, access: Access) -> &mut Self {
        self.grants.push(Grant {
            folder,
            seen_as,
            access,
            is_whole: false,
        });
        self
    }

    fn last_grant_is_whole(&mut self) -> &mut Self {
        if let Some(grant) = self.grants.last_mut() {
            grant.is_whole = true;
        }
        self
    }
}
