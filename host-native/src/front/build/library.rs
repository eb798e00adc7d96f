//! The preloaded library's copy in the store.

use std::path::PathBuf;

use autocache_core::base::{Digest, Path};
use autocache_core::front::build::Context;

use crate::disk::core_path;
use crate::error::{Doing, Result};
use crate::front::command::CommandStep;
use crate::platform::finder;
use crate::settings;
use crate::store::{Hint, Store};

/// Returns the paths of the library and of `autocache` itself.
pub(super) fn install(store: &Store) -> Result<[PathBuf; 2]> {
    let hints = store.hints();
    let write = |name| hints.set(name, Hint::Library, finder::LIBRARY);
    let loadable = |name| {
        let library = hints.path(name, Hint::Library);
        finder::preloadable(&library).doing("load", &library)
    };
    // Containers that share a store each have a copy, which is there only if it passed the trial on their system.
    let name = Digest::of([finder::LIBRARY, finder::system_name().as_bytes()].concat());
    if hints.get(name, Hint::Library).as_deref() != Some(finder::LIBRARY) {
        let trial = Digest::of(fastrand::u128(..).to_le_bytes());
        write(trial)?;
        let tried = loadable(trial).and_then(|path| finder::try_out(&path).doing("load", &path));
        hints.remove(trial, Hint::Library)?;
        tried.and_then(|()| write(name))?;
    }
    Ok([
        loadable(name)?,
        std::env::current_exe().doing("find", "autocache")?,
    ])
}

/// What the library needs inside a step, whether or not that is part of a build.
pub(crate) fn context(step: &CommandStep) -> Result<Context> {
    let outer = match settings::build() {
        Some(build) => build.clone(),
        None => Context::of_no_build(install(step.engine.store())?.map(|path| core_path(&path))),
    };
    Ok(outer.inside(std::process::id(), Path::new(&step.words[0][..])))
}
