//! The copies of the preloaded library that programs load.

use std::path::PathBuf;

use autocache_core::base::{Digest, Fields, Path};
use autocache_core::front::build::Context;

use crate::disk::core_path;
use crate::error::{Doing, Result};
use crate::front::command::CommandStep;
use crate::platform::{finder, tracer};
use crate::settings;
use crate::store::{Hint, Store};

/// Where a copy of the library is kept.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// It outlives this process, as a build's daemons may.
    Store,
    /// Damage to the store cannot reach it, but it lasts only as long as this process.
    Memory,
}

/// Returns the paths of the library and of `autocache` itself.
pub(crate) fn install(store: &Store, place: Place) -> Result<[PathBuf; 2]> {
    let (hints, digest) = (store.hints(), Digest::of(finder::LIBRARY));
    let library = match place {
        Place::Store => {
            let library = store.keep_library(finder::LIBRARY)?;
            finder::preloadable(&library).doing("load", &library)?
        }
        Place::Memory => finder::copy_in_memory().doing("copy", "the preloaded library")?,
    };
    // Containers that share a store each try the library for themselves.
    let mut trial = Fields::default();
    trial.push(digest.to_string()).push([place as u8]);
    let trial = (trial.push(finder::system_name())).digest("autocache 1 library trial");
    if hints.get(trial, Hint::LibraryLoads).is_none() {
        finder::try_out(&library).doing("load", &library)?;
        // Without the hint, the next step only tries again.
        let _ = hints.set(trial, Hint::LibraryLoads, &[]);
    }
    Ok([library, std::env::current_exe().doing("find", "autocache")?])
}

/// What the library needs inside a step, whether or not that is part of a build.
pub(crate) fn context(step: &CommandStep) -> Result<Context> {
    let outer = match settings::inherited_context() {
        Some(build) => build.clone(),
        None => {
            // A copy in memory has a path in `/proc` that no later run can match, and an outer step would record it as an input.
            let place = match tracer::outer::is_entered() {
                true => Place::Store,
                false => Place::Memory,
            };
            let paths = install(step.engine.store(), place)?;
            Context::of_no_build(paths.map(|path| core_path(&path)))
        }
    };
    Ok(outer.inside(std::process::id(), Path::new(&step.words[0][..])))
}

/// The context for a compiler or a linker, which has no steps under it. `is_watched` has it tell of each variable that is read.
pub(crate) fn context_of_tool(step: &CommandStep, is_watched: bool) -> Option<Context> {
    // An outer step that does not load the library would take it for one of its inputs.
    let is_hidden = settings::inherited_context().is_some() || !tracer::outer::is_entered();
    let mut context = is_hidden.then(|| context(step))?.ok()?.without_steps();
    context.is_watched = is_watched;
    if is_watched {
        context.root.clone_from(&step.caller.location.root);
    }
    Some(context)
}
