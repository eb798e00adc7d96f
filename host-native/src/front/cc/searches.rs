//! The look-ups that a compiler makes only because of this user's PATH and TMPDIR.
//!
//! In a record they would tie it to this machine, where another has no such folders, or may not enter them.

use std::iter;

use autocache_core::base::Path;
use autocache_core::front::cc::{Driver, Invocation};
use autocache_core::record::{Part, label};

use crate::disk::core_path;
use crate::platform;
use crate::process::Environment;

/// Clang looks for CUDA's assembler in every compile, and uses it in none that is cached.
const UNUSED: &str = "ptxas";

/// Any TMPDIR that can be written is as good as another. With one that cannot, clang may fail.
pub(super) fn unusable_scratch(environment: &Environment) -> Option<Part> {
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
    let called = Some(&compiler.name[..]).filter(|name| !name.contains(&b'/'));
    let helpers = compile.helper_programs().iter().chain([&UNUSED]);
    let mut paths = Vec::new();
    // The key says where PATH leads for each of these, so it has no use for the places before that one.
    for name in helpers.map(|name| name.as_bytes()).chain(called) {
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
