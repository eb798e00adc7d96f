//! The plugin's file.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use autocache::internal::{Engine, Reporter, open_regular};
use autocache_core::base::{Cause, Digest, Reason};

use crate::sandbox::{self, Program};
use crate::{PluginError, compiled};

const MAGIC: &[u8] = b"\0asm";
const MAX_SIZE: u64 = 1_000_000_000;

pub(super) struct Source {
    folder: PathBuf,
    /// The path as the caller wrote it.
    file: PathBuf,
}

impl Source {
    /// Checks the magic number, so that a file that is not WebAssembly is refused before it is hashed.
    pub fn open(folder: &Path, file: &Path) -> Result<Self, PluginError> {
        let source = Self {
            folder: folder.into(),
            file: file.into(),
        };
        if source.read(MAGIC.len() as u64)? != MAGIC {
            return Err(source.invalid("it is not WebAssembly"));
        }
        Ok(source)
    }

    /// What the plugin sees as its own name.
    pub fn name(&self) -> String {
        self.file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn digest(&self, engine: &Engine, reporter: &Reporter) -> Result<Digest, Reason> {
        compiled::file_digest(engine, reporter, &self.folder.join(&self.file))
            .map_err(|why| Cause::Unreadable.about(self.file.display()).because(why))
    }

    /// Also returns the digest of the bytes that were compiled.
    pub fn compile(&self, runtime: &wasmtime::Engine) -> Result<(Program, Digest), PluginError> {
        let wasm = self.read(MAX_SIZE)?;
        let program = sandbox::check_interface(runtime, &wasm)
            .and_then(|()| Program::compile(runtime, &wasm))
            .map_err(|error| self.invalid(format_args!("{error:#}")))?;
        Ok((program, Digest::of(wasm)))
    }

    pub fn invalid(&self, why: impl Display) -> PluginError {
        PluginError::Invalid {
            path: self.file.clone(),
            why: why.to_string(),
        }
    }

    fn read(&self, most: u64) -> Result<Vec<u8>, PluginError> {
        let unreadable = |source: io::Error| PluginError::Unreadable {
            path: self.file.clone(),
            source,
        };
        let (file, metadata) = open_regular(&self.folder.join(&self.file)).map_err(unreadable)?;
        if metadata.len() > MAX_SIZE {
            return Err(self.invalid("it is larger than the limit of 1 GB"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(most) as usize);
        file.take(most)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        Ok(bytes)
    }
}
