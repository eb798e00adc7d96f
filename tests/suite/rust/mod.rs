//! rustc and cargo's build scripts.

mod builds;
mod sharing;
mod stale;

use std::path::{Path, PathBuf};

use crate::build::{program_in, programs_started, steps_that_ran};
use crate::harness::{Folder, World};

/// Makes a checkout of this name, whose program prints what some code makes of an expression.
type Maker = for<'w> fn(&'w World, &str, &str) -> Folder<'w>;

fn toolchain() -> PathBuf {
    Path::new(env!("CARGO")).ancestors().nth(2).unwrap().into()
}

/// A world with the toolchain's own programs on its PATH, and not rustup's.
pub fn world() -> World {
    let world = World::new();
    let folders = [
        world.path("bin"),
        toolchain().join("bin"),
        "/usr/bin".into(),
        "/bin".into(),
    ];
    world.with_env("PATH", std::env::join_paths(folders).unwrap())
}

fn write_package(folder: &Folder, name: &str, more: &str) {
    folder.write(
        "Cargo.toml",
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{more}\n"),
    );
}

/// A program that prints the `expression`.
fn write_main(app: &Folder, expression: &str) {
    app.write(
        "src/main.rs",
        format!("fn main() {{ print!(\"{{}}\", {expression}); }}\n"),
    );
}

/// A macro crate, whose `value!()` is the text that the `expression` gives.
fn write_macro(app: &Folder, expression: &str) {
    write_package(&app.folder("mac"), "mac", "[lib]\nproc-macro = true");
    app.write(
        "mac/src/lib.rs",
        format!(
            "use proc_macro::TokenStream;\n#[proc_macro]\npub fn value(_: TokenStream) -> TokenStream {{\n\
             let text = {expression};\nformat!(\"{{:?}}\", text.to_string()).parse().unwrap()\n}}\n"
        ),
    );
}

/// A program that prints what its macro makes of the `expression`.
fn with_macro<'w>(world: &'w World, name: &str, expression: &str) -> Folder<'w> {
    let app = world.checkout(name);
    write_package(&app, "app", "[dependencies]\nmac.path = 'mac'");
    write_macro(&app, expression);
    write_main(&app, "mac::value!()");
    app
}

/// A program that prints what its build script makes of the `expression`.
pub fn with_script<'w>(world: &'w World, name: &str, expression: &str) -> Folder<'w> {
    let app = world.checkout(name);
    write_package(&app, "app", "");
    app.write(
        "build.rs",
        format!(
            r#"fn main() {{
                println!("cargo::rerun-if-changed=build.rs");
                let value = {expression};
                std::fs::write(std::env::var("OUT_DIR").unwrap() + "/value", value.to_string()).unwrap();
            }}"#
        ),
    );
    write_main(&app, r#"include_str!(concat!(env!("OUT_DIR"), "/value"))"#);
    app
}

/// A program with a warning, a macro crate, a `cdylib`, and a library whose build script writes Rust and compiles C.
fn workspace<'w>(world: &'w World, name: &str) -> Folder<'w> {
    let app = world.checkout(name);
    write_package(
        &app,
        "app",
        "[dependencies]\nmac.path = 'mac'\nbase.path = 'base'\n[workspace]\nmembers = ['plug']\ndefault-members = ['.', 'plug']",
    );
    app.write("src/main.rs", "fn main() {\n    let unused = 1;\n    print!(\"{} {}\", mac::value!(), base::answer());\n}\n#[test]\nfn works() {}\n");
    write_macro(&app, "\"answer\"");
    write_package(
        &app.folder("plug"),
        "plug",
        "[lib]\ncrate-type = ['cdylib']",
    );
    app.write(
        "plug/src/lib.rs",
        "#[no_mangle]\npub extern \"C\" fn plug() {}\n",
    );
    write_package(&app.folder("base"), "base", "");
    app.write("base/forty.c", "int forty(void) { return 40; }\n");
    app.write(
        "base/build.rs",
        r#"use std::process::Command;
        fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            std::fs::write(format!("{out}/two.rs"), "fn two() -> i32 { 2 }").unwrap();
            let (object, archive) = (format!("{out}/forty.o"), format!("{out}/libforty.a"));
            assert!(Command::new("cc").args(["-fPIC", "-c", "forty.c", "-o", &object]).status().unwrap().success());
            assert!(Command::new("ar").args(["crsD", &archive, &object]).status().unwrap().success());
            println!("cargo::rustc-link-search=native={out}");
            println!("cargo::rustc-link-lib=static=forty");
        }"#,
    );
    app.write(
        "base/src/lib.rs",
        "include!(concat!(env!(\"OUT_DIR\"), \"/two.rs\"));\nextern \"C\" { fn forty() -> i32; }\n\
         pub fn answer() -> i32 { two() + unsafe { forty() } }\n",
    );
    app
}

/// Runs a script, and fails if it compiles a crate or runs a build script.
#[track_caller]
fn compiles_nothing(app: &Folder, script: &str) {
    let log = programs_started(app, script);
    let is_step = |line: &&str| match program_in(line) {
        Some("rustc" | "clippy-driver") => {
            line.contains("\"--crate-name\"") && !line.contains("\"___\"")
        }
        name => name == Some("build-script-build"),
    };
    assert!(
        log.lines()
            .any(|line| program_in(line) == Some("autocache")),
        "{log}"
    );
    assert_eq!(
        log.lines().find(is_step),
        None,
        "{}",
        app.autocache("report --json").run().out()
    );
}

/// Builds from an empty target folder with the cache, and returns what the program prints. `variables` go before the command.
#[track_caller]
fn rebuilt(app: &Folder, variables: &str) -> String {
    app.sh(&format!(
        "rm -rf target; {variables} autocache cargo build -q; target/debug/app"
    ))
}

/// As [`rebuilt`], and fails unless every step hits.
#[track_caller]
fn restored(app: &Folder, variables: &str) -> String {
    compiles_nothing(
        app,
        &format!("rm -rf target; {variables} autocache cargo build -q"),
    );
    assert_eq!(steps_that_ran(app), [""; 0]);
    app.sh("target/debug/app")
}

/// The reasons of a step of the last build.
#[track_caller]
fn reasons(app: &Folder, name: &str) -> String {
    let report = crate::build::report(app);
    let mut steps = report["steps"].as_array().unwrap().iter();
    steps.find(|step| step["name"] == name).unwrap()["reasons"].to_string()
}
