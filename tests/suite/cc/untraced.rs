//! Compiles where seccomp is forbidden, or its listener is taken and ptrace is refused.

use super::{for_each_compiler, project};
use crate::harness::{Folder, World};
use crate::trace::Watched;

#[test]
fn the_dependency_file_shows_headers_and_their_rivals() {
    for_each_compiler(|world, cc| {
        let [first, second] = ["first", "second"].map(|name| project(world, name));
        let step = |app| {
            Watched::cc(app, &format!("{cc} -Iearly -isystem %/inc -MMD -c %/a.c"))
                .confined("forbidden")
                .asking_only()
        };
        step(&first).is_cached("a.o a.d");
        step(&second).hit();
        second.write("inc/value.h", "#define VALUE 2\n");
        step(&second).miss_because("inc/value.h");
        second.write("early/value.h", "#define VALUE 3\n");
        step(&second).miss_because("early");
        second.write("early/value.h", "#error broken\n");
        step(&second).bypass_because("failed").exited(1);
    });
}

#[test]
fn a_taken_listener_without_ptrace_leads_to_the_same_records() {
    let world = World::new();
    let app = project(&world, "app");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c");
    step.confined("blind").miss();
    step.confined("forbidden").asking_only().hit();
    step.confined("blind").asking_only().hit();
    // A record that saw less does not answer where the tracer works.
    step.miss();
}

#[test]
fn what_a_dependency_file_cannot_show_is_not_stored() {
    let world = World::new();
    let app = project(&world, "app");
    app.write("data.bin", "one");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c").confined("forbidden");
    app.write("a.c", r#"__asm__(".incbin \"data.bin\"");"#);
    step.bypass_because("cannot be traced").exited(0);
    app.write("a.c", r#"__asm__(".inc" "bin \"data.bin\"");"#);
    step.bypass_because("cannot be traced").exited(0);
    app.write("a.c", "const char *built = __TIME__;\n");
    step.without_oracle().bypass_because("__TIME__").exited(0);
}

fn untraced<'w>(app: &Folder<'w>, command: &str) -> Watched<'w> {
    Watched::cc(app, command).confined("blind").asking_only()
}

#[test]
fn what_the_preprocessor_did_not_find_is_an_input() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("a.c", "#include \"deep/er/first.h\"\n#include <own.h>\n#if __has_include(<optional.h>)\nint with;\n#endif\n#if __has_include(<old.h>)\n#warning old\n#endif\n");
        app.write(
            "deep/er/first.h",
            "#include \"value.h\"\nint value = VALUE;\n",
        );
        app.write("system/usr/include/own.h", "int own = 1;\n");
        app.folder("system/usr/local/include");
        let step = untraced(&app, &format!("{cc} --sysroot=system -Iinc -c a.c"));
        step.is_cached("a.o");
        for (header, text) in [
            ("inc/optional.h", ""),
            ("inc/old.h", ""),
            ("deep/er/value.h", "#define VALUE 2\n"),
            ("system/usr/local/include/own.h", "int own = 2;\n"),
        ] {
            app.write(header, text);
            step.miss_because("preprocessed to other text");
        }
    });
}

#[test]
fn a_time_macro_that_is_pasted_together_is_not_frozen() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "a.c",
        "#define JOIN(a, b) a##b\nconst char *edited = JOIN(__TIME, STAMP__);\n",
    );
    let step = untraced(&app, "gcc -c a.c");
    step.is_cached("a.o");
    app.sh("touch -d 2001-02-03 a.c");
    step.miss_because("preprocessed to other text");
}

#[test]
fn the_programs_libraries_and_specs_behind_the_driver_are_inputs() {
    let world = World::new();
    let app = project(&world, "app");
    app.sh("mkdir tools libraries");
    let step = untraced(&app, "gcc -Btools/ -Iinc -c a.c").env("LD_LIBRARY_PATH", "libraries");
    step.is_cached("a.o");
    for (change, reason) in [
        ("cp $(gcc -print-prog-name=cc1) tools", "other programs"),
        ("echo >>tools/cc1", "tools/cc1"),
        (
            "cp $(ldd tools/cc1 | grep -o '/.*/libmpfr[^ ]*') libraries",
            "libraries/libmpfr",
        ),
        ("echo | tee -a libraries/*", "libraries/libmpfr"),
        (
            "gcc -dumpspecs | sed '/^.cc1:/{n;s/^/-O1 /}' >tools/specs",
            "other options",
        ),
    ] {
        app.sh(change);
        step.miss_because(reason);
    }
    // A wrapper may read anything.
    app.write_script("tools/as", "exec /usr/bin/as \"$@\"");
    step.bypass_because("tools/as").exited(0);
    app.write_script("gcc", "exec /usr/bin/gcc \"$@\"");
    untraced(&app, "./gcc -Iinc -c a.c")
        .bypass_because("cannot be traced")
        .exited(0);
}
