//! Reads a compiler's command line.

use std::io::Read;
use std::path::PathBuf;

use autocache_core::base::{Cause, Path, Reason};
use autocache_core::front::cc::{Compile, Form, MAX_RESPONSE_BYTES, expand_response_files};

use crate::disk::{core_path, native_path};
use crate::platform;

/// A compiler's command line, read.
pub(super) struct Request {
    pub(super) compile: Compile,
    /// Absolute, with no link in them. The key has what they hold, in place of their names.
    pub(super) response_files: Vec<Path>,
}

impl Request {
    pub(super) fn read(arguments: &[Vec<u8>]) -> Result<Self, Reason> {
        let mut response_files = Vec::new();
        let expanded = expand_response_files(arguments, |name| {
            let path = dunce::canonicalize(native_path(name)).ok()?;
            response_files.push(core_path(&path));
            read_response_file(&path)
        })?;
        Ok(Self {
            compile: Compile::parse(&expanded)?,
            response_files,
        })
    }

    /// Reads the response files among `arguments` again, and fails if they now say something else.
    pub(super) fn check_unchanged(&self, arguments: &[Vec<u8>]) -> Result<(), Reason> {
        match self.response_files.first() {
            Some(file) if Self::read(arguments)?.compile.arguments != self.compile.arguments => {
                Err(Cause::InputDisturbed.about(file))
            }
            _ => Ok(()),
        }
    }
}

/// What a compiler's arguments ask for.
pub(crate) fn form_of(arguments: &[Vec<u8>]) -> Form {
    let expanded = expand_response_files(arguments, |name| read_response_file(&native_path(name)));
    expanded.map_or(Form::Other, |arguments| Form::of(&arguments))
}

/// It reads one byte past the limit, which is enough for `core` to refuse the file.
pub(super) fn read_response_file(path: &std::path::Path) -> Option<Vec<u8>> {
    let (file, _) = platform::open_regular(path).ok()?;
    let (mut file, mut text) = (file.take(MAX_RESPONSE_BYTES as u64 + 1), Vec::new());
    file.read_to_end(&mut text).ok().map(|_| text)
}

/// A path from the compiler's own text, as `core` spells it.
pub(super) fn respell(path: &[u8]) -> Vec<u8> {
    let native: PathBuf = native_path(path);
    core_path(&native).into_bytes()
}
