//! What a compile finds where it writes.

use super::{for_each_compiler, project};
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn an_output_that_is_a_link_is_left_to_the_compiler() {
    for_each_compiler(|world, compiler| {
        let app = project(world, "app");
        let step = Watched::cc(&app, &format!("{compiler} -g -gsplit-dwarf -Iinc -c a.c"));
        step.miss();
        for output in ["a.o", "a.dwo"] {
            app.sh(&format!("rm -f a.o a.dwo; ln -s elsewhere {output}"));
            step.bypass_because("it is a link");
        }
    });
}

#[test]
fn an_empty_file_of_split_debug_information_keeps_its_mode() {
    let world = World::new();
    let app = project(&world, "app");
    let step = Watched::cc(&app, "gcc -g -gsplit-dwarf -Iinc -c a.c");
    app.sh("echo old >a.dwo; chmod 600 a.dwo");
    step.miss();
    app.sh(": >a.dwo; chmod 600 a.dwo");
    step.call().succeeds();
    assert_eq!(app.mode("a.dwo"), 0o600);
}

#[test]
fn a_dependency_file_that_is_the_object_is_no_hit_on_one_that_is_not() {
    let world = World::new();
    let app = project(&world, "app");
    Watched::cc(&app, "gcc -MD -MF a.d -Iinc -c a.c -o a.o").miss();
    app.sh("rm a.o a.d; autocache cc gcc -MD -MF ./a.o -Iinc -c a.c -o a.o");
    assert!(app.bytes("a.o").starts_with(b"\x7fELF"));
}

#[test]
fn a_compile_that_needs_scratch_files_fails_without_a_folder_for_them() {
    let world = World::new();
    let app = project(&world, "app");
    let call = app.autocache("cc clang -fno-integrated-as -Iinc -c a.c");
    call.succeeds();
    call.env("TMPDIR", world.path("missing")).exits(1);
}

#[test]
fn the_same_compile_under_run_is_one_reason() {
    let world = World::new();
    let app = project(&world, "app");
    app.sh("autocache cc gcc -Iinc -c a.c; autocache run -- gcc -Iinc -c a.c");
    assert_eq!(
        app.reasons().trim(),
        "the front-end changed (`cc` is now `run`)"
    );
}
