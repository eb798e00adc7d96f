//! `autocache cc`, with gcc and clang.

mod arguments;
mod build_folders;
mod build_tools;
mod checkouts;
mod differential;
mod edits;
mod farms;
mod inputs;
mod launchers;
mod lookups;
mod moved;
mod outputs;
mod projects;
mod remap;
mod side_files;
mod untraced;
mod users;

use crate::harness::{Folder, World};

/// Runs a test in a new world for each compiler.
fn for_each_compiler(test: impl Fn(&World, &str)) {
    for compiler in ["gcc", "clang"] {
        println!("with {compiler}");
        test(&World::new(), compiler);
    }
}

/// A checkout whose `a.c` includes `<value.h>`, which is in `inc`.
fn project<'w>(world: &'w World, name: &str) -> Folder<'w> {
    let app = world.checkout(name);
    app.write(
        "a.c",
        "#include <value.h>\nint value(void) { return VALUE; }\n",
    );
    app.write("inc/value.h", "#define VALUE 1\n");
    app
}
