//! Real projects and real build tools, with no setting.

use xtask::projects::{LIBFFI, LIBFFI_CONFIGURE, ZSTD};

use super::{builds_nothing, report, steps_that_ran, write_program};
use crate::harness::{CLOCK, NEXT_YEAR, World, assert_holds};
use crate::trace::{Watched, install_packages};

#[test]
fn libffi_is_configured_and_built_from_the_cache() {
    let world = World::new();
    let app = world.checkout("app");
    let fresh = || {
        world.top().sh("rm -rf app; mkdir -p app/.git");
        LIBFFI.checkout(&app.path("")).unwrap();
    };
    let build =
        |prefix: &str| format!("{prefix} {}; {prefix} make -j2", LIBFFI_CONFIGURE.join(" "));
    fresh();
    app.sh(&build(""));
    let what_is_left = "cd *-linux-*; make -q libffi.la || echo $?; make -n libffi.la";
    let left_by_bare = app.sh(what_is_left);
    world.top().sh("mv app bare");
    fresh();
    app.sh(&build("autocache"));
    fresh();
    builds_nothing(&app, &build("autocache"));
    assert_eq!(steps_that_ran(&app), [""; 0]);
    // The log names temporary files.
    world
        .top()
        .sh("diff -r --no-dereference --exclude=config.log app bare");
    assert_eq!(app.sh(what_is_left), left_by_bare);

    app.sh("echo 'int added;' >>src/types.c; autocache make -j2");
    let ran = steps_that_ran(&app);
    let compiles = ran.iter().filter(|name| name.ends_with("o"));
    assert!(
        compiles.clone().count() == 3 && compiles.clone().all(|name| name.contains("types.")),
        "{ran:?}"
    );
    app.sh("nm *-linux-*/.libs/libffi.a | grep -q added");
}

#[test]
fn zstd_is_built_from_the_cache_with_ninja_and_with_makefiles() {
    let world = World::new();
    let app = world.checkout("app");
    ZSTD.checkout(&app.path("")).unwrap();
    // The crate holds only the library. Its decoder alone is quick to compile.
    let options = ["PROGRAMS", "TESTS", "COMPRESSION", "DICTBUILDER"]
        .map(|part| format!("-DZSTD_BUILD_{part}=OFF"))
        .join(" ");
    for generator in ["Ninja", "'Unix Makefiles'"] {
        let configure = format!(
            "rm -rf out; autocache cmake -S build/cmake -B out -G {generator} {options} -DZSTD_LEGACY_SUPPORT=OFF -DCMAKE_BUILD_TYPE=Debug"
        );
        app.sh(&format!("{configure}; autocache cmake --build out -j2; rm -rf first; cp -a out/lib first; {configure}"));
        builds_nothing(&app, "autocache cmake --build out -j2");
        assert_eq!(steps_that_ran(&app), [""; 0]);
        app.sh("cmp first/libzstd.a out/lib/libzstd.a; cmp first/libzstd.so out/lib/libzstd.so; autocache cmake --build out");
        assert_eq!(report(&app)["steps"].as_array().unwrap().len(), 0);
    }
}

#[test]
fn a_meson_project_is_built_from_the_cache() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.write("meson.build", "project('a', 'c')\nexecutable('program', 'main.c', link_with: static_library('answer', 'answer.c'))\n");
    let configure = "rm -rf out; autocache meson setup out";
    app.sh(&format!(
        "{configure}; autocache meson compile -C out; {configure}"
    ));
    builds_nothing(&app, "autocache meson compile -C out");
    assert_eq!(report(&app)["hits"], 4);
    app.call(app.path("out/program")).exits(3);
}

#[test]
fn the_tools_under_an_npm_script_are_steps() {
    let world = World::new();
    let app = world.checkout("app");
    install_packages(&app);
    app.write(".npmrc", "update-notifier=false");
    app.write(
        "package.json",
        r#"{"scripts": {"build": "tsc && vite build && node -p 'Math.random()'"}}"#,
    );
    app.write(
        "tsconfig.json",
        r#"{"compilerOptions": {"noEmit": true, "skipLibCheck": true}, "include": ["src"]}"#,
    );
    app.write("src/main.ts", "console.log(41);");
    app.write(
        "index.html",
        "<script type='module' src='/src/main.ts'></script>",
    );
    let build = Watched::prefixed(&app, "npm run build").without_oracle();
    build.counts([0, 2, 0]);
    app.remove("dist");
    // Vite runs its configuration and its plugins, so it takes a second run that agrees.
    let first = build.env(CLOCK, NEXT_YEAR).counts([1, 1, 0]).out();
    app.remove("dist");
    // Vite's line has the time that it took, and the last line differs.
    let second = build.counts([2, 0, 0]).out();
    let [first, second] =
        [&first, &second].map(|printed| printed.trim_end().rsplit_once('\n').unwrap());
    assert!(first.0 == second.0 && first.1 != second.1 && app.has("dist/index.html"));

    assert!(
        report(&app)["commands"]
            .as_array()
            .unwrap()
            .iter()
            .all(|command| command["advice"].is_null())
    );

    app.write("stamp.mjs", "export default Date.now()");
    app.write(
        "vite.config.mjs",
        "import BUILT from './stamp.mjs'; export default { define: { BUILT } }",
    );
    app.write(
        "src/main.ts",
        "declare const BUILT: number; console.log(BUILT);",
    );
    for counts in [[0, 2, 0], [1, 0, 1]] {
        app.remove("dist");
        build.counts(counts);
    }
    assert_holds(&app.reasons(), "differed between two runs");
}
