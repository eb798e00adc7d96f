//! What a compile depends on.

use super::{for_each_compiler, project};
use crate::harness::{CLOCK, World, assert_holds};
use crate::trace::Watched;

#[test]
fn a_header_that_appears_earlier_on_the_search_path_is_used() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.folder("existing");
        let step = Watched::cc(&app, &format!("{cc} -Inew/folder -Iexisting -Iinc -c a.c"));
        step.is_cached("a.o");
        for (header, text) in [
            ("inc/value.h", 2),
            ("existing/value.h", 3),
            ("new/folder/value.h", 4),
        ] {
            step.env(CLOCK, "1").hit();
            app.write(header, format!("#define VALUE {text}\n"));
            step.miss_because(header.split('/').next().unwrap());
        }
    });
}

#[test]
fn a_header_that_is_only_asked_about_is_an_input() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.write(
            "a.c",
            "#if __has_include(\"extra.h\")\nint extra;\n#endif\nint a;\n",
        );
        let step = Watched::cc(&app, &format!("{cc} -c a.c"));
        step.is_cached("a.o");
        app.write("extra.h", "");
        step.miss_because("extra.h");
    });
}

#[test]
fn two_headers_that_pragma_once_comes_to_take_for_one_are_a_miss() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.write(
            "a.c",
            "int f(int n) {\n#include \"one.h\"\n#include \"two.h\"\nreturn n; }\n",
        );
        app.sh("printf '#pragma once\\nn++;\\n' | tee one.h >two.h; touch -d 2001-01-01 one.h");
        let step = Watched::cc(&app, &format!("{cc} -c a.c"));
        step.is_cached("a.o");
        app.sh("ln -f one.h two.h");
        step.miss_because("#pragma once");
    });
}

#[test]
fn a_file_embedded_by_the_assembler_is_an_input() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.write("a.c", r#"__asm__(".incbin \"data.bin\"");"#);
        app.write("b.s", ".incbin \"data.bin\"\n");
        for (source, object) in [("a.c", "a.o"), ("b.s", "b.o")] {
            app.write("data.bin", "one");
            let step = Watched::cc(&app, &format!("{cc} -c {source}"));
            step.is_cached(object);
            app.write("data.bin", "two");
            step.miss_because("data.bin");
        }
    });
}

#[test]
fn a_time_macro_that_is_expanded_is_never_stored() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("a.c", "#include <value.h>\nconst char *built = VALUE;\n");
        let step = Watched::cc(&app, &format!("{cc} -isystem inc -c a.c")).without_oracle();
        for (text, name) in [
            ("#define VALUE __TIME__", "__TIME__"),
            ("#define VALUE __DATE__", "__DATE__"),
            ("#define VALUE __TIMESTAMP__", "__TIMESTAMP__"),
            (
                "#define GLUE(a, b) a##b\n#define VALUE GLUE(__TI, ME__)",
                "__TIME__",
            ),
        ] {
            app.write("inc/value.h", text);
            step.bypass_because(name).exited(0);
        }
        app.write("inc/value.h", "");
        step.arg("-DVALUE=__TIME__")
            .bypass_because("__TIME__")
            .exited(0);
        app.write(
            "inc/value.h",
            "#define UNUSED __TIME__\n#define VALUE \"__DATE__\"\n",
        );
        step.is_cached("a.o");
    });
}

#[test]
fn gcc_with_a_fixed_date_is_cached() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "const char *built = __DATE__ __TIME__;\n");
    let step = Watched::cc(&app, "gcc -c a.c");
    step.env("SOURCE_DATE_EPOCH", "1").is_cached("a.o");
    step.env("SOURCE_DATE_EPOCH", "2")
        .miss_because("SOURCE_DATE_EPOCH");
}

#[test]
fn the_key_has_the_compilers_variables_and_no_others() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("other/value.h", "#define VALUE 2\n");
        let step = Watched::cc(&app, &format!("{cc} -c a.c"));
        let first = step.env("CPATH", "inc");
        first.is_cached("a.o");
        first.env("BUILD_NUMBER", "7").env("TERM", "dumb").hit();
        first
            .env(
                "PATH",
                format!("/nowhere:{}:/usr/bin", world.path("bin").display()),
            )
            .hit();
        step.env("CPATH", "other").miss_because("CPATH");
    });
}

#[test]
fn another_assembler_on_the_path_is_a_miss() {
    let world = World::new();
    let app = project(&world, "app");
    app.write_script("tools/as", "exec /usr/bin/as --defsym marked=1 \"$@\"");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c");
    step.is_cached("a.o");
    let path = format!(
        "{}:{}:/usr/bin",
        app.path("tools").display(),
        world.path("bin").display()
    );
    step.env("PATH", path).miss_because("tools/as");
    assert_holds(&app.sh("nm a.o"), "marked");
}

#[test]
fn a_compiler_that_is_a_script_gets_the_whole_environment() {
    let world = World::new();
    let app = project(&world, "app");
    world
        .top()
        .write_script("bin/wrapped-gcc", "exec gcc $EXTRA \"$@\"");
    let step = Watched::cc(&app, "wrapped-gcc -Iinc -c a.c");
    step.is_cached("a.o");
    step.env("EXTRA", "-O2").miss_because("EXTRA");
    world
        .top()
        .write_script("bin/wrapped-gcc", "exec gcc -O1 \"$@\"");
    step.miss_because("wrapped-gcc");
}

#[test]
fn code_for_this_processor_is_not_shared_with_another() {
    let world = World::new();
    let app = project(&world, "app");
    // The stand-in for a second machine: a variable that no key sees decides what `native` means.
    app.write("autocache.toml", "ignore_env = [\"PROCESSOR\"]\n");
    let script = "for a; do shift; [ $a = -march=native ] && a=-DPROCESSOR=$PROCESSOR; set -- \"$@\" $a; done
                  case $* in *-c*) echo $$ >&2; esac; exec gcc \"$@\"";
    world.top().write_script("bin/some-gcc", script);
    let step = Watched::cc(&app, "some-gcc -march=native -Iinc -c a.c")
        .with_processes()
        .without_oracle();
    let first = step.env("PROCESSOR", "1").miss();
    assert_eq!(step.env("PROCESSOR", "1").hit().err(), first.err());
    step.env("PROCESSOR", "2").miss_because("processor");
    Watched::cc(&app, "gcc -march=native -Iinc -c a.c")
        .with_processes()
        .is_cached("a.o");
}

#[test]
fn a_precompiled_header_is_cached_and_is_an_input() {
    let world = World::new();
    let app = project(&world, "app");
    let user = Watched::cc(&app, "gcc -Iinc -c a.c");
    user.is_cached("a.o");
    Watched::cc(&app, "gcc -x c-header inc/value.h")
        .without_oracle()
        .is_cached("inc/value.h.gch");
    // gcc takes the precompiled form without looking at the header again.
    app.write("inc/value.h", "#define VALUE 2\n");
    user.miss_because("value.h.gch");
}

#[test]
fn clangs_precompiled_headers_follow_the_times_that_they_hold() {
    let world = World::new();
    let app = project(&world, "app");
    let maker = Watched::cc(&app, "clang -x c-header inc/value.h -o value.pch");
    let user = Watched::cc(&app, "clang -include-pch value.pch -Iinc -c a.c");
    maker.is_cached("value.pch");
    user.is_cached("a.o");
    app.sh("touch -d 2001-01-01 inc/value.h");
    assert_holds(&user.bypass_because("failed").err(), "has been modified");
    maker.miss_because("modification time");
    user.miss_because("value.pch");
}

/// A store that a remote has filled is like this. Without the second note, every step would read the whole compiler.
#[test]
fn a_hit_with_no_miss_before_it_leaves_its_fences_for_other_steps() {
    let world = World::new();
    let app = project(&world, "app");
    let step = Watched::cc(&app, "gcc -Iinc -c a.c");
    step.miss();
    world.store().sh("rm -r steps");
    step.hit();
    let notes = world.store().sh("find steps -name '*.observed'");
    assert_eq!(notes.lines().count(), 2, "{notes}");
}

#[test]
fn a_time_macro_in_preprocessed_text_is_never_stored() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.i", "const char *built = __TIME__;\n");
    Watched::cc(&app, "clang -c a.i")
        .without_oracle()
        .bypass_because("__TIME__")
        .exited(0);
}

#[test]
fn a_pragma_that_compares_times_makes_them_inputs() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.write("a.c", "#pragma GCC dependency \"grammar\"\nint a;\n");
        app.sh("echo 1 >grammar; touch -d 2001-01-01 grammar; touch -d 2002-01-01 a.c");
        let step = Watched::cc(&app, &format!("{cc} -c a.c"));
        step.is_cached("a.o");
        app.sh("touch -d 2003-01-01 grammar");
        assert_holds(&step.miss_because("modification time").err(), "older than");
    });
}
