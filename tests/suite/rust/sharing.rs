//! Other checkouts and other machines.

use xtask::projects::write_rust_project;

use super::{
    Maker, compiles_nothing, reasons, rebuilt, restored, toolchain, with_macro, with_script,
    workspace, world, write_main, write_package,
};
use crate::build::{report, steps_that_ran};
use crate::harness::{Folder, assert_holds};
use crate::remote::mock::Mock;

const REMAP: &str = "AUTO_CACHE_REMAP_PATHS=1";

/// Gives `app` a dependency from a registry, with a build script. It is unpacked where cargo keeps such packages.
fn add_downloaded_package(app: &Folder, cargo_home: &str) {
    let registry = app.world.top().folder(cargo_home).folder("vendor");
    let package = registry.folder("far");
    write_package(&package, "far", "");
    package.write(
        "build.rs",
        r#"fn main() { println!("cargo::rustc-env=WORD=far"); }"#,
    );
    package.write(
        "src/lib.rs",
        "pub fn word() -> &'static str { env!(\"WORD\") }\n",
    );
    package.write(".cargo-checksum.json", r#"{"files":{}}"#);
    let source = format!(
        "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\ndirectory = {:?}\n",
        registry.path("")
    );
    registry.write("../config.toml", source);
    app.write(
        "Cargo.toml",
        app.read("Cargo.toml")
            .replace("[dependencies]", "[dependencies]\nfar = '1'"),
    );
}

#[test]
fn with_no_setting_another_project_hits_what_is_the_same_there() {
    let world = world();
    let [one, two] = ["one", "deeper/two"].map(|name| with_macro(&world, name, "1"));
    for app in [&one, &two] {
        add_downloaded_package(app, "home/.cargo");
        write_main(app, "far::word()");
        assert_eq!(rebuilt(app, ""), "far");
    }
    assert_eq!(steps_that_ran(&two), ["app (bin)", "mac"]);
    assert_holds(
        &two.autocache("report").succeeds().out(),
        "\n      remap_paths = true",
    );
    two.sh("cargo build -v 2>&1 | grep -c Fresh | grep -x 3; mv target/debug/app cached; rm -rf target; cargo build -q; cmp cached target/debug/app");
}

#[test]
fn with_remap_paths_another_checkout_has_what_bare_cargo_makes_with_those_flags() {
    let world = world();
    let [one, two] = ["one", "the other/two"].map(|name| workspace(&world, name));
    rebuilt(&one, REMAP);
    assert_eq!(restored(&two, REMAP), "answer 42");
    two.sh("cargo build -v 2>&1 | grep -c Fresh | grep -x 4; mv target cached");

    let maps = [
        (two.path(""), "."),
        (two.path("target"), "./target"),
        (world.path("home/.cargo"), "/cargo"),
        (toolchain(), "/rust"),
    ];
    let flags = maps.map(|(old, new)| format!("'--remap-path-prefix={}={new}'", old.display()));
    two.write_script(
        "remap",
        &format!("rustc=$1; shift; exec $rustc {} \"$@\"", flags.join(" ")),
    );
    two.sh("RUSTC_WRAPPER=./remap cargo build -q; cd target; for file in debug/app debug/*.so debug/*.d debug/deps/*.d debug/build/*/output; do cmp $file ../cached/$file; done");

    compiles_nothing(
        &two,
        &format!("{REMAP} autocache cargo build -q --target-dir $HOME/../elsewhere 2>&1 | cat"),
    );
}

#[test]
fn a_result_that_depends_on_the_path_stays_in_its_checkout() {
    let in_macros = [
        r#"std::env::var("CARGO_MANIFEST_DIR").unwrap().len()"#,
        "std::env::current_dir().unwrap().as_os_str().len()",
        r#"std::fs::canonicalize("src").unwrap().as_os_str().len()"#,
        r#"std::env::args().find(|word| word.starts_with("dependency=")).unwrap().len()"#,
    ];
    let in_scripts = [
        r#"std::env::var("OUT_DIR").unwrap()"#,
        r#"std::env::var("CARGO_MANIFEST_DIR").unwrap().len()"#,
        r#"format!("{:?}", std::env::current_dir().unwrap().file_name())"#,
        "std::env::current_exe().unwrap().as_os_str().len()",
        r#"std::process::Command::new("pwd").output().unwrap().stdout.len()"#,
    ];
    let in_crates = [
        r#"env!("CARGO_MANIFEST_DIR")"#,
        r#"{ const N: usize = env!("OUT_DIR").len(); N }"#,
    ];
    let in_crate: Maker = |world, name, expression| {
        let app = with_script(world, name, "1");
        write_main(&app, expression);
        app
    };
    let cases = (in_macros
        .map(|code| (with_macro as Maker, code))
        .into_iter())
    .chain(in_scripts.map(|code| (with_script as Maker, code)))
    .chain(in_crates.map(|code| (in_crate, code)));
    for (make, code) in cases {
        let world = world();
        make(&world, "one", code);
        let first = rebuilt(&world.checkout("one"), REMAP);
        world.top().sh("mv one moved");
        let moved = world.checkout("moved");
        let second = rebuilt(&moved, REMAP);
        assert_ne!(first, second, "{code}");
        assert_holds(
            &moved.autocache("report").succeeds().out(),
            "belongs to another checkout",
        );
        assert_eq!(second, moved.sh("rm -rf target; cargo run -q"), "{code}");
    }
}

#[test]
fn a_file_that_is_reached_from_the_checkout_is_the_one_that_this_checkout_reaches() {
    let world = world();
    let beside = r#"std::fs::read_to_string(std::path::Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().join("data")).unwrap()"#;
    for name in ["one", "two"] {
        world.top().write(format!("{name}/data"), name);
        assert_eq!(
            rebuilt(&with_script(&world, &format!("{name}/app"), beside), REMAP),
            name
        );
    }

    let [one, two] = ["first", "second"].map(|name| with_macro(&world, name, "1"));
    for app in [&one, &two] {
        app.write("data", "old");
        write_main(app, &format!("include_str!({:?})", one.path("data")));
    }
    rebuilt(&one, REMAP);
    one.write("data", "new");
    assert_eq!(rebuilt(&two, REMAP), "new");
    assert_holds(&reasons(&two, "app (bin)"), "src/main.rs");
}

#[test]
fn another_machine_hits_through_a_remote() {
    let remote = Mock::start();
    let machine = |cargo_home: &str, job: &str| {
        let world = world()
            .with_env("AUTO_CACHE_REMOTE", &remote.url)
            .with_env("AUTO_CACHE_REMOTE_TIMEOUT", "50");
        let cargo_home = world.path(cargo_home);
        let world = world
            .with_env("AUTO_CACHE_REMAP_PATHS", "1")
            .with_env("CARGO_HOME", cargo_home);
        world.with_env("GITHUB_RUN_ID", job)
    };
    let (one, two) = (machine("home/.cargo", "1"), machine("opt/cargo", "2"));
    let (first, second) = (workspace(&one, "app"), workspace(&two, "work/app"));
    add_downloaded_package(&first, "home/.cargo");
    add_downloaded_package(&second, "opt/cargo");
    rebuilt(&first, "");
    first.autocache("push").succeeds();
    assert_eq!(
        restored(
            &second,
            "umask 002; chmod -R g+w .; CI=true USER=other LC_ALL=C.UTF-8 PATH=$HOME/tools:$PATH"
        ),
        "answer 42"
    );
    assert_eq!(two.stat("remote_hits"), 9);
    assert_eq!(
        first.bytes("target/debug/app"),
        second.bytes("target/debug/app")
    );
    let modes = "find target -name incremental -prune -o -printf '%p %m\\n' | sort";
    assert_eq!(
        second.sh(modes),
        second.sh(&format!(
            "rm -rf target; umask 002; cargo build -q; {modes}"
        ))
    );
}

#[test]
fn code_that_uses_modes_depends_on_them_and_on_the_umask() {
    let mode_of = |path| {
        format!("std::os::unix::fs::MetadataExt::mode(&std::fs::metadata({path}).unwrap()) & 0o777")
    };
    let of_source = mode_of(r#""Cargo.toml""#);
    let of_new_file = mode_of(
        r#"{ let path = std::env::var("OUT_DIR").unwrap() + "/new"; std::fs::write(&path, "").unwrap(); path }"#,
    );
    for (make, code) in [
        (with_macro as Maker, &of_source),
        (with_script, &of_source),
        (with_script, &of_new_file),
    ] {
        let world = world();
        let app = make(&world, "app", code);
        assert_eq!(
            rebuilt(&app, "umask 022; chmod 644 Cargo.toml;"),
            0o644.to_string()
        );
        assert_eq!(
            rebuilt(&app, "umask 002; chmod 664 Cargo.toml;"),
            0o664.to_string(),
            "{code}"
        );
    }
}

#[test]
fn a_project_with_serde_clap_regex_and_sqlite_is_built_from_the_cache_in_a_second_checkout() {
    let cargo_home = std::env::var_os("CARGO_HOME")
        .unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo").into());
    let world = world()
        .with_env("CARGO_HOME", cargo_home)
        .with_env("CARGO_NET_OFFLINE", "true");
    let [one, two] = ["one", "second"].map(|name| world.checkout(name));
    for app in [&one, &two] {
        write_rust_project(&app.path("")).unwrap();
    }
    let printed = rebuilt(&one, REMAP);
    assert_eq!(report(&one)["bypasses"], 0);
    assert_eq!(restored(&two, REMAP), printed);
    assert!(report(&two)["hits"].as_u64() > Some(60));
    assert!(one.bytes("target/debug/app") == two.bytes("target/debug/app"));
    assert!(!two.sh("cargo build 2>&1").contains("Compiling"));
}
