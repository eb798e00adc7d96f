//! The look-ups that a compiler makes because of this user's PATH and TMPDIR.
//!
//! As plain paths in a record they would tie it to this machine, and would not notice another PATH.

use std::path::PathBuf;
use std::{env, iter};

use autocache_core::base::{Condition, Path};
use autocache_core::front::cc::{Driver, Invocation};
use autocache_core::front::folders_with_libraries;
use autocache_core::record::{Part, label};
use autocache_core::trace::LookupWatch;

use crate::disk::{core_path, native_path};
use crate::platform;
use crate::process::Environment;

/// Any TMPDIR that can be written is as good as another. With one that cannot, clang may fail.
pub(crate) fn unusable_scratch(environment: &Environment) -> Option<Part> {
    let folder = environment
        .get("TMPDIR")
        .filter(|folder| !platform::may_write_in(folder.as_ref()))?;
    Some(Part::secret(
        label::VARIABLE,
        b"TMPDIR",
        folder.as_encoded_bytes(),
    ))
}

pub(super) fn of_this_machine(environment: &Environment, invocation: &Invocation) -> Vec<Path> {
    let (compiler, compile) = (invocation.compiler, invocation.compile);
    if compiler.driver != Driver::Known {
        return Vec::new();
    }
    let folders: Vec<Path> = environment
        .search_path()
        .map(|folder| core_path(&folder))
        .collect();
    let mut paths = Vec::new();
    // The key says where PATH leads for each of these, so it has no use for the places before that one.
    for name in invocation.settled_programs() {
        let places = folders.iter().map(|folder| folder.join(name));
        paths.extend(places.take_while(|location| {
            *location != compiler.path && !compiler.helpers.contains(location)
        }));
    }
    // gcc resolves the path of each scratch file, a folder at a time.
    let scratch = environment
        .get("TMPDIR")
        .map(|folder| core_path(folder.as_ref()));
    paths.extend(iter::successors(scratch, Path::parent));
    // One that the compile names for itself, as a folder of headers, does matter.
    let variables = invocation
        .environment
        .iter()
        .filter(|variable| variable.name.ends_with(b"PATH") && variable.name != b"PATH");
    let arguments = compile.arguments.iter().map(|argument| &argument.text);
    let texts: Vec<&Vec<u8>> = arguments
        .chain(variables.map(|variable| &variable.value))
        .collect();
    let is_named = |path: &Path| {
        let mut words = texts
            .iter()
            .flat_map(|text| text.split(|byte| b":,".contains(byte)));
        words.any(|word| word.ends_with(path.as_bytes()))
    };
    paths.retain(|path| path.is_absolute() && !is_named(path));
    paths
}

/// The folders of PATH, each as an absolute path. Clang passes over an empty entry.
fn folders_of_path(invocation: &Invocation) -> Vec<PathBuf> {
    let current = native_path(invocation.location.folder.as_bytes());
    let path = native_path(&invocation.value_of(b"PATH").unwrap_or_default());
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| current.join(folder)).collect()
}

/// Every search of PATH starts at its first folder, so a name that is not tried there was not searched for.
pub(super) fn watch(invocation: &Invocation) -> LookupWatch {
    let first = folders_of_path(invocation).into_iter().take(1);
    LookupWatch {
        search: Some(first.map(|folder| core_path(&folder).tidy()).collect()),
        ..LookupWatch::default()
    }
}

/// A variable's value, or where PATH leads for a program.
pub(super) fn look_up(invocation: &Invocation, lookup: &Condition) -> Option<Vec<u8>> {
    match lookup {
        Condition::Variable(name) => invocation.value_of(name),
        Condition::Environment => invocation.value_of(b""),
        Condition::MakeFlags => invocation.value_of(b"MAKEFLAGS"),
        Condition::Libraries(names) => {
            let exists = |path: &Path| native_path(path.as_bytes()).symlink_metadata().is_ok();
            Some(folders_with_libraries(
                names,
                invocation.environment,
                invocation.location,
                exists,
            ))
        }
        Condition::Program(name) => {
            let mut folders = folders_of_path(invocation).into_iter();
            let found =
                folders.find_map(|folder| platform::as_program(folder.join(native_path(name))));
            found.map(|program| core_path(&program).into_bytes())
        }
        _ => None,
    }
}
