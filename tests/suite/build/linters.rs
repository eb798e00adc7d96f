//! clang-tidy and its like.

use serde_json::json;

use crate::harness::{World, assert_holds};
use crate::trace::Watched;

#[test]
fn clang_tidy_depends_on_its_own_entry_and_on_its_checks() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(".clang-tidy", "Checks: '-*,modernize-use-nullptr'\n");
    for name in ["a.cc", "b.cc", "c.cc"] {
        app.write(name, "#ifdef OLD\nint *p = 0;\n#endif\n");
    }
    let describe = |flags: [&str; 2]| {
        let entry = |name, flags| json!({ "directory": app.path(""), "file": name, "command": format!("c++ {flags} -c {name}") });
        let entries = json!([entry("a.cc", flags[0]), entry("b.cc", flags[1])]);
        app.write("compile_commands.json", entries.to_string());
    };
    let lint =
        |name: &str| Watched::prefixed(&app, &format!("clang-tidy -p . {name}")).without_oracle();
    describe(["", ""]);
    for name in ["a.cc", "c.cc"] {
        lint(name).miss();
    }
    describe(["", "-DOLD"]);
    assert_eq!(lint("a.cc").hit().out(), "");
    // A source with no entry borrows another's.
    lint("c.cc").miss();
    describe(["-DOLD", "-DOLD"]);
    assert_holds(&lint("a.cc").miss().out(), "use nullptr");
    assert_holds(&lint("a.cc").hit().out(), "use nullptr");
    app.write(".clang-tidy", "Checks: '-*,bugprone-sizeof-expression'\n");
    assert_eq!(lint("a.cc").miss().out(), "");
}

#[test]
fn clang_tidy_is_shared_unless_its_filter_may_match_a_folder_above_the_checkout() {
    let world = World::new();
    let lint = |name: &str| {
        let app = world.checkout(name);
        app.write("autocache.toml", "relocatable = true\n");
        app.write(
            ".clang-tidy",
            "Checks: '-*,modernize-use-nullptr'\nHeaderFilterRegex: 'sources/.*'\n",
        );
        app.write("a.cc", "#include <a.h>\n");
        app.write("vendor/a.h", "int *p = 0;\n");
        let command = format!("clang-tidy a.cc -- -I{}", app.path("vendor").display());
        Watched::prefixed(&app, &command).without_oracle()
    };
    assert_eq!(lint("one/app").miss().out(), "");
    assert_eq!(lint("another/place/app").hit().out(), "");
    assert_holds(
        &lint("sources/app").miss_because("filter").out(),
        "use nullptr",
    );
}

#[test]
fn cppcheck_hits_until_a_header_changes() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "#include \"a.h\"\nint f(void) { return 1 / N; }\n");
    app.write("a.h", "#define N 1\n");
    let step = Watched::prefixed(&app, "cppcheck -q a.c");
    step.miss();
    step.hit();
    app.write("a.h", "#define N 0\n");
    assert_holds(&step.miss().err(), "Division by zero");
    app.write("a.h", "#define N __DATE__[4]\n");
    step.miss();
    step.miss();
    assert_holds(&app.reasons(), "clock");
}
