//! What the arguments ask for, and what they do not allow to be cached.

use super::{for_each_compiler, project};
use crate::harness::{Counts, Input, Outcome, Streams, World, assert_holds};
use crate::trace::Watched;

#[test]
fn one_file_as_c_as_cpp_as_a_header_and_as_assembly_gives_four_outputs() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        let mut outputs = Vec::new();
        for how in ["-c", "-x c++ -c", "-x c-header -c", "-S"] {
            let step = Watched::cc(&app, &format!("{cc} -Iinc {how} a.c -o out"));
            // gcc's precompiled headers hold addresses.
            if how.contains("header") {
                step.without_oracle()
            } else {
                step
            }
            .is_cached("out");
            assert!(!outputs.contains(&app.bytes("out")), "{how}");
            outputs.push(app.bytes("out"));
            app.remove("out");
        }
    });
}

#[test]
fn the_cpp_drivers_are_cached() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "a.c",
        "#include <utility>\nint f(int a) { return std::move(a); }\n",
    );
    for driver in ["g++", "clang++ -Wno-deprecated"] {
        Watched::cc(&app, &format!("{driver} -c a.c")).is_cached("a.o");
    }
    Watched::cc(&app, "gcc -c a.c")
        .bypass_because("failed")
        .exited(1);
}

#[test]
fn the_order_of_arguments_counts() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "#ifdef X\nint x;\n#endif\n");
    Watched::cc(&app, "gcc -DX -UX -c a.c").is_cached("a.o");
    Watched::cc(&app, "gcc -UX -DX -c a.c").miss_because("order");
}

#[test]
fn the_dependency_file_is_the_compilers_own() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("with space/value.h", "#define VALUE 2\n");
        app.folder("obj");
        for (options, outputs) in [
            ("-MD", "a.o a.d"),
            ("-MMD -MP -o obj/b.o", "obj/b.o obj/b.d"),
            ("-MD -MF obj/deps -MT target -MQ $other", "a.o obj/deps"),
            ("-Wp,-MMD,obj/.a.d", "a.o obj/.a.d"),
        ] {
            Watched::cc(&app, &format!("{cc} -c a.c {options}"))
                .arg("-Iwith space")
                .is_cached(outputs);
        }
        assert_holds(&app.read("a.d"), "with\\ space/value.h");
    });
}

#[test]
fn a_compile_to_another_name_is_a_hit() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.sh("mkdir -p first/deep 'second one'; ln -s 'second one' link");
        let step = |options: &str, object: &str| {
            Watched::cc(&app, &format!("{cc} -g -Iinc -c a.c {options} -o")).arg(object)
        };
        step("-MD -MP", "first/deep/a.o").miss();
        step("-MD -MF first/deps -MT one", "first/a.o").miss();
        app.remove("first");
        for object in [
            "second one/b#.o",
            "link/c.o",
            &format!("{}.o", "long".repeat(17)),
        ] {
            step("-MD -MP", object).hit();
            step("-MD -MF deps -MT $(two)", object).hit();
        }
        step("-MD -MP", "first/deep/a.o")
            .bypass_because("failed")
            .exited(1);
        step("-MD -MP", "./d.o").miss();
        app.sh("ln -s elsewhere e.d");
        step("-MD -MP", "e.o").miss();
    });
}

#[test]
fn response_files_are_read() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("outer", "-c a.c @inner -o 'my object'");
        app.write("inner", "-Iinc -O0");
        let step = Watched::cc(&app, &format!("{cc} @outer"));
        step.miss();
        app.remove("my object");
        step.hit();
        app.write("inner", "-Iinc -O2");
        step.miss_because("-O2");
        app.write("inner", "@outer");
        step.without_oracle().bypass_because("response files");
    });
}

#[test]
fn side_files_come_back_in_each_folder() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        for folder in ["first-folder", "second-folder"] {
            app.folder(folder);
            for (options, side) in [
                ("-g -gsplit-dwarf", "dwo"),
                ("--coverage -frandom-seed=1", "gcno"),
                ("-fstack-usage", "su"),
            ] {
                let step = Watched::cc(
                    &app,
                    &format!("{cc} -Iinc -c a.c {options} -o {folder}/a.o"),
                );
                step.is_cached(&format!("{folder}/a.o {folder}/a.{side}"));
            }
        }
        app.shell("grep -r first-folder second-folder").exits(1);
    });
}

#[test]
fn a_warning_has_colour_exactly_when_the_compiler_gives_it() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.write("a.c", "int f(void) { int unused; return 0; }\n");
        let step = Watched::cc(&app, &format!("{cc} -Wall -c a.c")).env("TERM", "xterm");
        let on_terminal = step.streams(Streams::Terminal);
        for (step, is_coloured) in [
            (on_terminal.clone(), true),
            (step.clone(), false),
            (step.arg("-fdiagnostics-color=always"), true),
            (on_terminal.env("TERM", "dumb"), false),
        ] {
            step.miss();
            let replayed = step.hit();
            assert_eq!(
                (replayed.out() + &replayed.err()).contains("\x1b["),
                is_coloured
            );
        }
        on_terminal.hit();

        let silent = Watched::cc(&app, &format!("{cc} -c a.c"));
        silent.miss();
        silent.streams(Streams::Terminal).env("TERM", "xterm").hit();
    });
}

#[test]
fn an_error_a_crash_and_a_missing_compiler_look_as_they_do_bare() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        Watched::cc(&app, &format!("{cc} -c a.c"))
            .bypass_because("failed")
            .exited(1);
        Watched::cc(&app, &format!("{cc} -c absent.c"))
            .bypass_because("absent.c")
            .exited(1);
        world.top().write_script("bin/crashing-cc", "kill -SEGV $$");
        let crashed = Watched::cc(&app, "crashing-cc -c a.c").bypass_because("signal");
        assert_eq!(crashed.status.code(), None);
        assert_holds(
            &app.autocache("cc no-such-cc -c a.c").exits(127).err(),
            "no-such-cc",
        );

        app.folder("obj");
        let step = Watched::cc(&app, &format!("{cc} -Iinc -S a.c -o obj/a.s"));
        assert_eq!(world.stat("entries"), 0);
        step.is_cached("obj/a.s");
        app.remove("obj");
        step.bypass_because("failed").exited(1);
    });
}

#[test]
fn what_is_not_one_compile_runs_unchanged() {
    let world = World::new();
    let app = project(&world, "app");
    app.write("main.c", "int main(void) { return 0; }\n");
    for (line, cause) in [
        ("gcc main.c -o program", "linked"),
        ("gcc -Iinc -c a.c main.c", "main.c"),
        ("gcc -E main.c", "-E"),
        ("gcc --version", "--version"),
        ("gcc -c main.c -dumpversion", "-dumpversion"),
        ("gcc -S main.c -o -", "stream"),
        ("gcc -c main.c -o /dev/null", "/dev/null"),
    ] {
        Watched::cc(&app, line).bypass_because(cause).exited(0);
    }
    let piped = app
        .autocache("cc gcc -x c -c - -o piped.o")
        .stdin(Input::pipe("int piped;"));
    piped.succeeds();
    assert_holds(&app.sh("nm piped.o"), "piped");
    assert_eq!(world.counts(), Counts::of(0, 0, 8));
}

#[test]
fn a_compile_leaves_standard_input_alone() {
    let world = World::new();
    let app = project(&world, "app");
    Watched::cc(&app, "gcc -Iinc -c a.c").miss();
    let kept = app
        .shell("autocache cc gcc -Iinc -c a.c; cat")
        .stdin(Input::pipe("kept"));
    assert_eq!(kept.succeeds().out(), "kept");
    assert_eq!(world.counts(), Counts::of(1, 1, 0));
}

#[test]
fn a_file_that_the_arguments_do_not_name_keeps_a_compile_from_being_stored() {
    let world = World::new();
    let app = project(&world, "app");
    world
        .top()
        .write_script("bin/logging-cc", "echo ran >>log; exec gcc \"$@\"");
    Watched::cc(&app, "logging-cc -Iinc -c a.c")
        .bypass_because("`log`")
        .exited(0);
}

#[test]
fn a_hard_linked_object_is_detached_before_the_next_compile() {
    let world = World::of_ordinary_user();
    let app = project(&world, "app");
    world
        .top()
        .write("home/.config/autocache/autocache.toml", "link = \"hard\"\n");
    let build = || app.sh("autocache cc gcc -Iinc -MD -S a.c; cat a.s a.d");
    let first = build();
    app.sh("rm a.s a.d");
    assert_eq!((build(), build()), (first.clone(), first.clone()));
    app.write("inc/value.h", "#define VALUE 2\n");
    assert_ne!(build(), first);
    assert_eq!(world.counts(), Counts::of(2, 2, 0));
    world.autocache("verify").succeeds();
}

#[test]
fn other_spellings_of_ordinary_options_are_cached() {
    let world = World::new();
    let app = project(&world, "app");
    app.sh("echo '#define M 1' >m.h; echo '.long VALUE' >b.sx; : >empty.specs");
    let resources = app.sh("clang -print-resource-dir");
    for line in [
        "gcc --std c11 -c a.c",
        "clang --std c11 -c a.c",
        "gcc --imacros=m.h -c a.c",
        "clang --imacros m.h -c a.c",
        "gcc --specs empty.specs -c a.c",
        "gcc --compile --define-macro X --include m.h a.c",
        &format!("clang -resource-dir {resources} -c a.c"),
        "gcc -DVALUE=1 -c b.sx",
    ] {
        Watched::cc(&app, &format!("{line} -Iinc -o out.o")).is_cached("out.o");
    }
}

#[test]
fn a_backslash_in_single_quotes_is_in_the_key() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "const char *v = V;\n");
    for value in ["a\\n", "an"] {
        app.write("flags", format!("'-DV=\"{value}\"'"));
        assert_ne!(
            Watched::cc(&app, "gcc @flags -c a.c").outcome(),
            Outcome::Hit
        );
    }
}

#[test]
fn a_command_line_that_clang_records_keeps_the_name_of_its_object() {
    let world = World::new();
    let app = project(&world, "app");
    for option in ["-g -grecord-gcc-switches", "-frecord-command-line"] {
        for object in ["one.o", "two.o"] {
            Watched::cc(&app, &format!("clang {option} -Iinc -c a.c -o {object}"))
                .is_cached(object);
        }
    }
}
