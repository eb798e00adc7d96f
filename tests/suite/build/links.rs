//! Links that meet an old output, a busy temporary folder or the linker's own cache.

use super::builds_nothing;
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn a_link_hits_over_the_output_of_another_branch() {
    let world = World::new();
    let app = world.checkout("app");
    let build = |status: i32| {
        format!(
            "echo 'int main(void) {{ return {status}; }}' >a.c; autocache sh -c 'gcc -c a.c && gcc -o a a.o'"
        )
    };
    app.sh(&format!("{}; {}", build(3), build(4)));
    builds_nothing(&app, &build(3));
    app.call("./a").exits(3);
}

#[test]
fn link_time_optimisation_does_not_depend_on_other_files_or_on_the_linkers_cache() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int main(void) { return 0; }\n");
    app.sh("gcc -flto -c a.c -o g.o; clang -flto=thin -c a.c -o c.o; mkdir thin");
    for link in [
        "gcc -flto=auto g.o -o a",
        "clang -flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=thin c.o -o a",
    ] {
        let step = Watched::prefixed(&app, link).without_oracle();
        step.miss();
        app.sh("rm a; mktemp; mktemp -p .; touch thin/llvmcache-other");
        step.env("VSCODE_IPC_HOOK_CLI", "/run/1.sock").hit();
        app.sh("./a; rm a");
    }
}

#[test]
fn a_link_of_objects_with_any_suffix_is_shared_whatever_flags_of_compiles_it_has() {
    let world = World::new();
    for (name, is_first) in [("one", true), ("another", false)] {
        let app = world.checkout(name);
        app.sh("echo 'int f(void) { return 1; }' | gcc -xc -fPIC -c -o f.lo -");
        let link = Watched::prefixed(&app, "gcc -ffreestanding -shared -o f.so f.lo");
        match is_first {
            true => link.miss(),
            false => link.hit(),
        };
    }
}
