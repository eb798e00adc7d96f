//! The ways to build, each beside bare cargo.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use super::{
    compiles_nothing, reasons, rebuilt, restored, toolchain, with_macro, with_script, workspace,
    world, write_main, write_package,
};
use crate::build::{report, steps_that_ran};
use crate::harness::{Counts, Folder, Gate, assert_holds};

/// The modes and the hashes of what a build leaves, apart from cargo's own notes. rustc names an incremental library's objects at random.
const RESULTS: &str = "find target -type f ! -path '*/incremental/*' ! -path '*/.fingerprint/*' ! -name .rustc_info.json ! -name '*.rlib' \
                       -printf '%m ' -exec sha1sum {} \\; | sort";

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

/// Runs a cargo command bare, and then twice after `prefix`. The second of those compiles nothing, and is otherwise like the bare one.
#[track_caller]
fn is_cached(app: &Folder, prefix: &str, command: &str) {
    let build = |prefix: &str| format!("rm -rf target; {prefix} cargo {command} -q 2>../messages");
    let result = || (app.sh(RESULTS), app.read("../messages"));
    app.sh(&build(""));
    let bare = result();
    assert_holds(&bare.1, "unused variable");
    app.sh(&build(prefix));
    let first = result();
    compiles_nothing(app, &build(prefix));
    for (files, messages) in [first, result()] {
        assert_eq!(sorted_lines(&files), sorted_lines(&bare.0), "{command}");
        assert_eq!(sorted_lines(&messages), sorted_lines(&bare.1), "{command}");
    }
    let afterwards = app.sh(&format!("cargo {command} -v 2>&1"));
    assert!(!afterwards.contains("Running"), "{afterwards}");
}

#[test]
fn a_workspace_is_built_from_the_cache_as_bare_cargo_builds_it() {
    let world = world();
    let app = workspace(&world, "app");
    is_cached(&app, "autocache", "build");
    let report = report(&app);
    let mut names = Vec::from_iter(
        report["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["name"].as_str().unwrap()),
    );
    names.sort_unstable();
    assert_eq!(
        names,
        [
            "app (bin)",
            "base",
            "base (build script run)",
            "base (build script)",
            "mac",
            "plug"
        ]
    );
    assert_eq!(app.sh("target/debug/app"), "answer 42");
    is_cached(&app, "autocache", "build --release --target host-tuple");
}

#[test]
fn checks_tests_and_lints_are_cached() {
    let world = world();
    let app = workspace(&world, "app");
    for command in ["check", "test --no-run", "clippy"] {
        is_cached(&app, "autocache", command);
    }
    app.write("plug/src/lib.rs", "pub fn plug(_: u8, _: u8) {}\n");
    let lint = || app.sh("rm -rf target; autocache cargo clippy -q 2>&1");
    assert!(!lint().contains("too many arguments"));
    world
        .top()
        .write("clippy.toml", "too-many-arguments-threshold = 1\n");
    assert_holds(&lint(), "too many arguments");
}

#[test]
fn the_wrapper_caches_every_crate_and_steps_aside_for_the_prefix() {
    let world = world();
    let app = with_macro(&world, "app", "std::env::var(\"MODE\").unwrap_or_default()");
    let build = "rm -rf target; RUSTC_WRAPPER=autocache cargo build -q";
    app.sh(build);
    compiles_nothing(&app, build);
    assert_eq!(world.counts(), Counts::of(2, 2, 0));
    assert_eq!(
        app.sh(&format!("export MODE=fast; {build}; target/debug/app")),
        "fast"
    );
    assert_eq!(restored(&app, "MODE=fast RUSTC_WRAPPER=autocache"), "fast");
    app.write_script("../bin/sccache", "echo 'sccache ran' >&2; exit 1");
    assert_eq!(restored(&app, "RUSTC_WRAPPER=sccache"), "");
}

#[test]
fn rustc_is_cached_by_itself_and_behind_rustup() {
    let world = world();
    let app = world.checkout("app");
    write_main(&app, "env!(\"HOME\")");
    let compile =
        |rustc: &str| format!("rm -f main; autocache {rustc} --crate-name main src/main.rs");
    app.sh(&compile("rustc"));
    compiles_nothing(&app, &compile("rustc"));
    assert_eq!(
        app.sh(&format!("export HOME=/other; {}; ./main", compile("rustc"))),
        "/other"
    );
    assert_eq!(app.sh("autocache rustc -vV"), app.sh("rustc -vV"));
    assert_eq!(world.counts(), Counts::of(1, 2, 0));

    let search = std::env::var_os("PATH").unwrap();
    let Some(proxies) =
        std::env::split_paths(&search).find(|folder| folder.join("rustup").exists())
    else {
        return crate::harness::note("rustup is not installed, so its proxy was not tested");
    };
    let (rustup, rustc) = (
        proxies.join("rustup"),
        proxies.join("rustc").display().to_string(),
    );
    let link = app
        .call(&rustup)
        .words("toolchain link ours")
        .arg(toolchain());
    link.succeeds();
    app.write("rust-toolchain", "ours");
    app.sh(&compile(&rustc));
    compiles_nothing(&app, &compile(&rustc));
    app.write("rust-toolchain", "/missing");
    app.shell(&compile(&rustc)).exits(1);
}

#[test]
fn an_edit_keeps_the_incremental_state_and_may_be_undone_from_the_cache() {
    let world = world();
    let app = world.checkout("app");
    write_package(&app, "app", "");
    let build = |value: &str| {
        write_main(&app, value);
        assert_eq!(app.sh("autocache cargo build -q; target/debug/app"), value);
        report(&app)["steps"][0]["outcome"].clone()
    };
    assert_eq!(build("1"), "miss");
    assert_eq!(build("2"), "bypass");
    assert_holds(&reasons(&app, "app (bin)"), "reused");
    assert_eq!(app.sh("ls target/debug/incremental | wc -l"), "1\n");
    assert_eq!(build("1"), "hit");
    assert_eq!(build("3"), "bypass");
}

#[test]
fn a_miss_announces_its_metadata_before_it_ends() {
    let world = world();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    app.write("lib.rs", "pub fn one() {}");
    app.write_script("linker", &format!("{gate}; exec cc \"$@\""));
    let words = "rustc lib.rs --crate-type=rlib,cdylib --emit=metadata,link --error-format=json --json=artifacts -Clinker=./linker";
    let compile = app
        .autocache(words)
        .streams(crate::harness::Streams::Terminal)
        .spawn();
    compile.await_output("\"emit\":\"metadata\"");
    gate.open();
    compile.wait().exited(0);
}

#[test]
fn an_error_a_panic_and_an_interrupt_look_as_they_do_bare() {
    let world = world();
    let failing = [
        with_script(
            &world,
            "script",
            "if true { std::panic::resume_unwind(Box::new(eprintln!(\"why\"))) } else { 1 }",
        ),
        with_macro(&world, "error", "no_such_name"),
    ];
    for app in &failing {
        let build = |prefix: &str| {
            app.shell(&format!("rm -rf target; {prefix} cargo build -q"))
                .exits(101)
                .err()
        };
        let bare = build("");
        assert_eq!([build("autocache"), build("autocache")], [&*bare; 2]);
    }

    let gate = Gate::closed(&world, "gate");
    let waits = format!(
        "std::process::Command::new(\"sh\").args([\"-c\", {:?}]).status().unwrap()",
        gate.to_string()
    );
    let app = with_script(&world, "waits", &waits);
    let build = app.autocache("cargo build -q").interruptible().spawn();
    gate.await_arrivals(1);
    let entries = world.stat("entries");
    build.signal_group(Signal::INT);
    let ended = build.wait();
    assert_eq!(
        (ended.status.signal(), ended.err()),
        (Some(2), String::new())
    );
    assert_eq!(world.stat("entries"), entries);
}

#[test]
fn the_report_says_which_crate_began_a_chain_of_misses() {
    let world = world().with_env("CARGO_INCREMENTAL", "0");
    let app = workspace(&world, "app");
    rebuilt(&app, "");
    app.write("base/forty.c", "int forty(void) { return 50; }\n");
    assert_eq!(rebuilt(&app, ""), "answer 52");
    let text = app.autocache("report").succeeds().out();
    assert_holds(
        &text,
        "(base (build script run) and others), and 2 steps that followed",
    );
    assert_holds(&reasons(&app, "app (bin)"), "the dependency `base` changed");
}

#[test]
fn a_compile_inside_a_script_that_missed_still_hits() {
    let world = world();
    let app = workspace(&world, "app");
    rebuilt(&app, "");
    app.sh("sed -i 's/{ 2 }/{ 3 }/' base/build.rs");
    assert_eq!(rebuilt(&app, ""), "answer 43");
    assert_eq!(
        steps_that_ran(&app),
        [
            "app (bin)",
            "base",
            "base (build script run)",
            "base (build script)"
        ]
    );
    // The script's record has what the compile read, although the compiler did not run.
    app.write("base/forty.c", "int forty(void) { return 50; }\n");
    assert_eq!(rebuilt(&app, ""), "answer 53");
}

#[test]
fn cargo_is_cached_under_the_job_server_of_make() {
    let world = world();
    let app = with_script(&world, "app", "1");
    app.write("Makefile", "all:\n\t+cargo build -q\n");
    app.sh("autocache make -j2; rm -r target");
    compiles_nothing(&app, "autocache make -j2");
    assert_eq!(world.counts(), Counts::of(3, 3, 0));
}

#[test]
fn rules_keep_a_packages_steps_out_in_both_of_cargos_layouts() {
    let world = world().with_env("RUSTC_BOOTSTRAP", "1");
    let app = with_script(&world, "app", "1");
    for layout in ["", "CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true"] {
        for (rule, excluded) in [
            ("program = 'target/*/build/app-*/build-script-build'", 1),
            ("package = 'app'\nprogram = 'build-script-build'", 1),
            ("package = 'ap?'", 3),
            ("package = 'other'", 0),
        ] {
            app.write(
                "autocache.toml",
                format!("[[step]]\n{rule}\ncache = false\n"),
            );
            assert_eq!(rebuilt(&app, layout), "1");
            assert_eq!(
                crate::build::report(&app)["bypasses"],
                excluded,
                "{layout} {rule}"
            );
        }
    }
}
