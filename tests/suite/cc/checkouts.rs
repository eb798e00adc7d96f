//! A compile in a second checkout. The oracle shows that no path of the first comes along.

use super::{for_each_compiler, project};
use crate::harness::{Folder, World};
use crate::trace::Watched;

fn pair(world: &World) -> [Folder<'_>; 2] {
    ["one/app", "two/a second checkout, with a longer #name$"].map(|name| project(world, name))
}

/// Compiles in both, and expects the second to hit, or to miss for `cause`.
#[track_caller]
fn second([first, second]: &[Folder; 2], line: &str, cause: Option<&str>) {
    println!("{line}");
    Watched::cc(first, line).miss();
    match cause {
        None => Watched::cc(second, line).hit(),
        Some(cause) => Watched::cc(second, line).miss_because(cause),
    };
    Watched::cc(first, line).hit();
}

#[test]
fn relative_and_absolute_paths_are_shared_with_their_dependency_files() {
    for_each_compiler(|world, cc| {
        let apps = pair(world);
        for app in &apps {
            app.write(
                "a.c",
                "#include <value.h>\n#include <stdio.h>\nint value(void) { return VALUE; }\n",
            );
            app.write("arguments", format!("'-I{}'", app.path("inc").display()));
        }
        for options in [
            "-Iinc -c a.c -MD",
            "-I%/inc -c %/a.c -o %/a.o -MD -MP",
            "-isystem %/inc -c a.c -MMD -MQ %/a.o",
            "@arguments -c a.c",
        ] {
            second(&apps, &format!("{cc} {options}"), None);
        }
        apps[1].write("inc/value.h", "#define VALUE 2\n");
        Watched::cc(&apps[1], &format!("{cc} -I%/inc -c %/a.c -o %/a.o -MD -MP"))
            .miss_because("`inc/value.h` changed");
    });
}

#[test]
fn a_build_folder_outside_the_root_is_shared() {
    for_each_compiler(|world, cc| {
        for (name, build, is_first) in [
            ("one/app", "one/build", true),
            ("two/other", "two/deeper/out", false),
        ] {
            let (app, build) = (project(world, name), world.top().folder(build));
            build.write("generated/value.h", "#define VALUE 3\n");
            let step = Watched::cc(&build, &format!("{cc} -I%/generated -MD -o a.o -c"))
                .arg(app.path("a.c").to_str().unwrap());
            if is_first {
                step.miss();
            } else {
                step.hit();
                build.write("generated/value.h", "#define VALUE 4\n");
                step.miss_because("generated/value.h");
            }
        }
    });
}

#[test]
fn debug_information_needs_a_prefix_map() {
    for_each_compiler(|world, cc| {
        let apps = pair(world);
        for options in ["-g", "-g -gz", "-g -fsanitize=undefined"] {
            second(
                &apps,
                &format!("{cc} -Iinc -c a.c {options}"),
                Some("-ffile-prefix-map"),
            );
            second(
                &apps,
                &format!("{cc} -Iinc -c a.c {options} -ffile-prefix-map=%=."),
                None,
            );
        }
        second(
            &apps,
            &format!("{cc} -I%/inc -c %/a.c -g3 -ffile-prefix-map=%=."),
            None,
        );
        second(
            &apps,
            &format!("{cc} -Iinc -c a.c --coverage -frandom-seed=1 -ffile-prefix-map=%=."),
            Some("--coverage"),
        );
        second(
            &apps,
            &format!("{cc} -Iinc -c %/a.c -flto -frandom-seed=1 -ffile-prefix-map=%=."),
            Some("-flto"),
        );
    });
}

#[test]
fn the_files_name_needs_a_prefix_map_even_where_the_object_hides_it() {
    for_each_compiler(|world, cc| {
        let apps = pair(world);
        for (name, value) in [
            ("letter", "__FILE__[1]"),
            ("size", "sizeof __FILE__"),
            ("length", "__builtin_strlen(__builtin_FILE())"),
        ] {
            let cc = format!("{cc} -DUSE={name}");
            apps.iter()
                .for_each(|app| app.write("inc/value.h", format!("#define VALUE {value}\n")));
            second(&apps, &format!("{cc} -O2 -Iinc -c a.c"), None);
            second(
                &apps,
                &format!("{cc} -O2 -Iinc -c %/a.c"),
                Some("-ffile-prefix-map"),
            );
            second(
                &apps,
                &format!("{cc} -O2 -Iinc -c %/a.c -ffile-prefix-map=%=."),
                None,
            );
        }
    });
}

#[test]
fn a_warning_that_names_the_root_is_not_shared() {
    for_each_compiler(|world, cc| {
        let apps = pair(world);
        apps.iter()
            .for_each(|app| app.write("inc/value.h", "#warning old\n#define VALUE 1\n"));
        second(&apps, &format!("{cc} -Iinc -c a.c"), None);
        second(&apps, &format!("{cc} -I%/inc -c a.c"), Some("stderr"));
    });
}

#[test]
fn a_header_outside_the_root_is_the_asking_checkouts_own() {
    let world = World::new();
    let apps = pair(&world);
    apps.iter()
        .zip(1..)
        .for_each(|(app, n)| app.write("../vendor/value.h", format!("#define VALUE {n}\n")));
    second(&apps, "gcc -I../vendor -c a.c", Some("../vendor/value.h"));
    second(&apps, "gcc -I%/../vendor -c a.c", Some("../vendor/value.h"));
}

#[test]
fn the_first_checkouts_path_in_a_source_or_a_variable_stays_that_checkouts() {
    let world = World::new();
    let [first, second] = pair(&world);
    let header = first.path("inc/value.h");
    let steps = |app| {
        let step = |source| Watched::cc(app, &format!("gcc -c {source}"));
        [
            step("b.c"),
            step("c.c").arg(format!("-DHEADER={header:?}")),
            step("a.c").env("CPATH", first.path("inc").to_str().unwrap()),
        ]
    };
    for app in [&first, &second] {
        app.write("b.c", format!("#include {header:?}\nint b = VALUE;\n"));
        app.write("c.c", "#include HEADER\nint c = VALUE;\n");
    }
    steps(&first).iter().for_each(|step| drop(step.miss()));
    first.write("inc/value.h", "#define VALUE 2\n");
    steps(&second).iter().for_each(|step| drop(step.miss()));
}

#[test]
fn debug_information_follows_the_spelling_in_pwd() {
    let world = World::new();
    let app = project(&world, "app");
    world.top().sh("ln -s app alias");
    let step = Watched::cc(&app, "gcc -g -Iinc -c a.c");
    step.miss();
    step.env("PWD", world.path("alias").to_str().unwrap())
        .miss_because("PWD");
}

#[test]
fn each_way_to_hide_the_checkout_is_known() {
    for_each_compiler(|world, cc| {
        let apps = pair(world);
        apps.iter()
            .for_each(|app| app.write("inc/value.h", "#define VALUE sizeof __FILE__\n"));
        for (options, cause) in [
            ("a.c -fsanitize=address,undefined", None),
            ("a.c -g -fdebug-prefix-map=%=.", None),
            ("%/a.c -fmacro-prefix-map=%/=", None),
            (
                "%/a.c -g -fdebug-prefix-map=%=. -fmacro-prefix-map=%=/src",
                None,
            ),
            ("%/a.c -g -fdebug-prefix-map=%=.", Some("__FILE__")),
            ("a.c -g -gz -fmacro-prefix-map=%=.", Some("remap_paths")),
            (
                "a.c -g -gz -ffile-prefix-map=%=. -fdebug-prefix-map=/=/x/",
                Some("above the checkout"),
            ),
        ] {
            second(&apps, &format!("{cc} -Iinc -c {options}"), cause);
        }
    });
}

#[test]
fn clang_may_be_told_its_folder() {
    let world = World::new();
    let apps = pair(&world);
    for (options, cause) in [
        ("a.c -fdebug-compilation-dir=.", None),
        ("a.c -ffile-compilation-dir=/src", None),
        ("%/a.c -ffile-compilation-dir=. -ffile-prefix-map=%=.", None),
        ("%/a.c -ffile-compilation-dir=.", Some("remap_paths")),
        (
            "a.c -ffile-compilation-dir=. -fdebug-compilation-dir=",
            Some("remap_paths"),
        ),
    ] {
        second(&apps, &format!("clang -g -gz -Iinc -c {options}"), cause);
    }
}

#[test]
fn a_header_that_is_found_from_above_is_the_named_checkouts() {
    let world = World::new();
    let apps = ["all/app", "all/other"].map(|name| project(&world, name));
    apps.iter()
        .for_each(|app| app.write("a.c", "#include <app/inc/value.h>\nint a = VALUE;\n"));
    let step = |app| Watched::cc(app, "gcc -c a.c -I").arg(world.path("all").to_str().unwrap());
    step(&apps[0]).miss();
    apps[0].write("inc/value.h", "#define VALUE 2\n");
    step(&apps[1]).miss_because("above the checkout");
}

#[test]
fn gccs_precompiled_header_is_shared_if_its_paths_are_relative() {
    let world = World::new();
    let apps = pair(&world);
    for app in &apps {
        app.write(
            "inc/value.h",
            "#define VALUE f()[0]\nstatic inline const char *f(void) { return __FILE__; }\n",
        );
    }
    // No two of gcc's precompiled headers have the same bytes, so the compile that uses one is the judge.
    let precompile = |app, line: &str| Watched::cc(app, line).without_oracle();
    for options in ["", "-g -ffile-prefix-map=%=."] {
        let line = format!("gcc {options} inc/value.h");
        precompile(&apps[0], &line).miss();
        precompile(&apps[1], &line).hit();
        let compile = format!("gcc {options} -Iinc -Winvalid-pch -Werror -c a.c -MD");
        second(&apps, &compile, None);
        let shared = apps[1].bytes("a.o");
        precompile(&apps[1], &line)
            .env("AUTO_CACHE_ENABLED", "0")
            .call()
            .succeeds();
        Watched::cc(&apps[1], &compile).miss();
        assert!(apps[1].bytes("a.o") == shared);
    }
    for line in [
        "gcc %/inc/value.h",
        "gcc -g inc/value.h",
        "clang inc/value.h -o value.pch",
    ] {
        precompile(&apps[0], line).miss();
        precompile(&apps[1], line).miss_because("another checkout");
    }
}
