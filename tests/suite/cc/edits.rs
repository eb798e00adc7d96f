//! Edits to a header that cannot reach the object or the messages, and some that only seem not to.

use super::for_each_compiler;
use crate::harness::{Folder, Outcome, World};
use crate::trace::Watched;

/// Compiles with `old` as the header, and then with `new`. Each is compared with the bare compiler's result.
fn after_edit(app: &Folder, command: &str, [old, new]: [&str; 2]) -> Outcome {
    println!("{command}: {old:?} becomes {new:?}");
    app.write(
        "a.c",
        format!(
            "#include \"a.h\"\nint a; /* {} */\n",
            blake3::hash([old, new].concat().as_bytes())
        ),
    );
    let step = Watched::cc(app, &format!("{command} -MD -c a.c"));
    app.write("a.h", old);
    step.miss();
    app.write("a.h", new);
    app.remove("a.o");
    step.outcome()
}

#[test]
fn an_edit_to_a_comment_or_an_unused_macro_is_a_hit() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        for (options, texts) in [
            (
                "-O2 -Wall",
                [
                    "/* a */\nint f(void) { return 1; }\n",
                    "/* b */\nint f(void) { return 1; } // c\n/* d */\n",
                ],
            ),
            (
                "-g",
                [
                    "#define UNUSED 1\n#include <stddef.h>\n",
                    "/*\n */\n#define UNUSED 2\n#include <stddef.h>\n",
                ],
            ),
        ] {
            let command = format!("{cc} {options}");
            assert_eq!(after_edit(&app, &command, texts), Outcome::Hit);
            // The revised record needs no preprocessor, and can be revised in its turn.
            let step = Watched::cc(&app, &format!("{command} -MD -c a.c"));
            step.hit();
            app.sh("echo '// more' >>a.h");
            step.with_processes().hit();
        }
    });
}

#[test]
fn an_edit_that_the_compiler_notices_is_a_miss() {
    let world = World::new();
    let app = world.checkout("app");
    let falls = |comment| {
        format!(
            "int f(int n) {{ switch (n) {{ case 1: n++;\n/* {comment} */\ncase 2: n++; }} return n; }}\n"
        )
    };
    let pastes =
        |value| format!("#define GLUE(a, b) a##b\n#define VALUE {value}\nint v = GLUE(VAL, UE);\n");
    for (command, texts) in [
        ("gcc -Wextra", [&falls("fall through")[..], &falls("go on")]),
        ("gcc", [&pastes(1), &pastes(2)]),
        (
            "gcc -DUSE=A -DB=1",
            ["#define A 1\nint v = USE;\n", "#define A 2\nint v = USE;\n"],
        ),
        ("gcc -DTWICE=1", ["#define TWICE 1\n", "#define TWICE 2\n"]),
        (
            "gcc -std=c89 -pedantic",
            ["#define Q 1\n", "#define Q(...) 1\n"],
        ),
        ("gcc -g", ["int c;\n", "/**/ int c;\n"]),
        ("gcc -g", ["int l;\n", "\nint l;\n"]),
        ("gcc -g3", ["#define M 1\n", "#define M 2\n"]),
        ("gcc -Wall", ["/* a */\n", "/* /* a */\n"]),
        (
            "gcc",
            ["#define R 1\n#define R 1\n", "#define R 1\n#define R 2\n"],
        ),
        (
            "gcc",
            [
                "__asm__(\".incbin \\\"a.h\\\"\"); // a\n",
                "__asm__(\".incbin \\\"a.h\\\"\"); // b\n",
            ],
        ),
        ("clang -g", ["int s; // a\n", "int s; // b\n"]),
        (
            "clang -Wdocumentation",
            [
                "/// \\param x a\nvoid f(int x);\n",
                "/// \\param y a\nvoid f(int x);\n",
            ],
        ),
    ] {
        assert_eq!(after_edit(&app, command, texts), Outcome::Miss);
    }
}

#[test]
fn one_edit_misses_only_the_compiles_that_use_its_macro_whichever_comes_first() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("uses.h", "int value = VALUE;\n");
    app.write("plain.h", "int other;\n");
    let sources = [
        ("#include \"plain.h\"", Outcome::Hit),
        ("#include \"uses.h\"", Outcome::Miss),
        ("#include \"plain.h\"\nint own = VALUE;", Outcome::Miss),
        ("#include \"plain.h\"\nint own;", Outcome::Hit),
        ("#include \"uses.h\"\nint own;", Outcome::Miss),
    ];
    app.write("config.h", "#define VALUE 1\n");
    let steps = Vec::from_iter(sources.iter().enumerate().map(|(at, (text, _))| {
        app.write(
            format!("{at}.c"),
            format!("#include \"config.h\"\n{text}\n"),
        );
        let step = Watched::cc(&app, &format!("gcc -c {at}.c"));
        step.miss();
        step
    }));
    app.write("config.h", "#define VALUE 2\n");
    for (step, (text, outcome)) in steps.iter().zip(sources) {
        assert_eq!(step.outcome(), outcome, "{text}");
    }
}

#[test]
fn a_compile_with_a_warning_outlives_an_edit_to_a_header_that_it_is_not_about() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        app.sh("touch real.h; ln -s real.h link.h");
        let warns = "static void f(void) { int unused; }";
        for (at, (included, header, code, outcome)) in [
            ("real.h", "int b;", warns, Outcome::Hit),
            ("real.h", warns, "", Outcome::Miss),
            ("link.h", warns, "", Outcome::Miss),
            (
                "real.h",
                &format!("#line 1 \"x.y\"\n{warns}"),
                "",
                Outcome::Miss,
            ),
        ]
        .into_iter()
        .enumerate()
        {
            app.write(
                format!("{at}.c"),
                format!("#include \"{included}\"\n{code}\n"),
            );
            let step = Watched::cc(&app, &format!("{cc} -Wall -c {at}.c"));
            app.write("real.h", format!("{header} // old\n"));
            step.miss();
            app.write("real.h", format!("{header} // new\n"));
            assert_eq!(step.outcome(), outcome, "{included}: {header}");
        }
    });
}

#[test]
fn neither_a_first_compile_nor_a_new_value_of_an_unused_macro_runs_the_preprocessor() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "#include <stdio.h>\n#include \"a.h\"\n");
    app.write("a.h", "#define BUILT_AT \"10:15\"\n");
    let log = crate::build::programs_started(&app, "autocache gcc -c a.c");
    assert_eq!(log.matches("/cc1\", [").count(), 1, "{log}");
    app.write("a.h", "#define BUILT_AT \"10:16\"\n");
    Watched::cc(&app, "gcc -c a.c").hit();
}

#[test]
fn a_miss_is_compared_with_the_result_of_its_own_checkout() {
    let world = World::new();
    let [app, other] = ["app", "other"].map(|name| world.checkout(name));
    let command = |name: &str| format!("gcc -c {}/a.c", world.path(name).display());
    for (folder, name) in [(&app, "app"), (&other, "other")] {
        folder.write("a.c", "#include \"a.h\"\nchar *name = __FILE__;\n");
        folder.write("a.h", "/* 1 */");
        Watched::cc(folder, &command(name)).miss();
    }
    Watched::cc(&app, &format!("{} -O1", command("app"))).miss();
    app.write("a.h", "int two;");
    Watched::cc(&app, &command("app")).miss_because("`a.h` changed");
}
