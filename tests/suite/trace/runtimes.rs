//! Tools that run on Node, Python, the JVM and Rust, with no option: each hits on its second run, and follows an edit.

use std::os::unix::fs::symlink;

use xtask::typescript;

use super::Watched;
use crate::harness::{Folder, World, assert_holds};

/// Gives `app` the npm packages that the tests use.
pub fn install_packages(app: &Folder) {
    let modules = app.folder("node_modules");
    for package in typescript::installed().unwrap().read_dir().unwrap() {
        let package = package.unwrap();
        symlink(package.path(), modules.path(package.file_name())).unwrap();
    }
}

/// `source` holds the number 41, and `show` prints what became of it. `command` makes `outputs`.
#[track_caller]
fn follows(app: &Folder, command: &str, outputs: &str, source: &str, show: &str) {
    // These tools print how long they took, or leave caches that differ from run to run.
    let step = Watched::run(app, "", command).without_oracle();
    let result = |printed: String| printed + &app.sh(show);
    // Python itself overlooks an edit that keeps a file's size and its time in whole seconds.
    app.sh(&format!("touch -d '1 minute ago' {source}"));
    step.is_cached(outputs);
    // What a bundler does over its own outputs is known only once it has been seen.
    if command.ends_with("vite build") {
        step.miss();
    }
    assert_holds(&result(step.hit().out()), "41");
    app.sh(&format!("sed -i s/41/42/ {source}; rm -rf {outputs}"));
    assert_holds(&result(step.miss().out()), "42");
    assert_holds(&app.reasons(), &format!("`{source}` changed"));
    app.sh(&format!("rm -rf {outputs}"));
    assert_holds(&result(step.hit().out()), "42");
    app.sh(&format!("sed -i s/42/41/ {source}; rm -rf {outputs}"));
}

#[test]
fn node_and_npm_scripts() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("number.js", "module.exports = 41");
    app.write("main.js", "console.log(require('./number'))");
    app.write("package.json", r#"{"scripts": {"show": "node main.js"}}"#);
    follows(&app, "node main.js", "", "number.js", "");

    // In a new home folder npm looks for a newer version of itself. This registry would take note.
    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    app.write(
        ".npmrc",
        format!("registry=http://{}", registry.local_addr().unwrap()),
    );
    follows(&app, "npm run show", "", "number.js", "");
    assert!(world.top().has("home/.npm/_update-notifier-last-checked"));
    // npm keeps only its latest logs.
    let show = "autocache run -- npm run show";
    app.sh(&format!("{show}; rm ~/.npm/_logs/*"));
    crate::build::builds_nothing(&app, show);
    assert_eq!(app.sh("ls ~/.npm/_logs"), "");
    registry.set_nonblocking(true).unwrap();
    assert!(registry.accept().is_err());
}

#[test]
fn typescript_and_bundlers() {
    let world = World::new();
    let app = world.checkout("app");
    install_packages(&app);
    app.write("src/number.ts", "export const number = 41;");
    app.write(
        "src/main.ts",
        "import { number } from './number'; console.log(number);",
    );
    app.write(
        "index.html",
        "<script type='module' src='/src/main.ts'></script>",
    );
    app.write("vite.config.mjs", "export default { logLevel: 'silent' }");
    app.write(
        "tsconfig.json",
        r#"{"compilerOptions": {"composite": true, "rootDir": "src", "outDir": "dist", "module": "commonjs", "skipLibCheck": true}}"#,
    );
    for (command, outputs, show) in [
        ("tsc", "dist tsconfig.tsbuildinfo", "node dist/main.js"),
        (
            "tsc --build",
            "dist tsconfig.tsbuildinfo",
            "node dist/main.js",
        ),
        (
            "esbuild src/main.ts --bundle --outdir=dist",
            "dist",
            "node dist/main.js",
        ),
        ("vite build", "dist", "tail -c 30 dist/assets/*.js"),
    ] {
        follows(
            &app,
            &format!("node_modules/.bin/{command}"),
            outputs,
            "src/number.ts",
            show,
        );
    }
}

#[test]
fn a_folder_above_both_the_checkout_and_its_linked_packages_may_change() {
    let world = World::new();
    let app = world.checkout("app");
    install_packages(&app);
    world
        .top()
        .write("packages/linked/index.js", "export default 1");
    symlink(
        world.path("packages/linked"),
        app.path("node_modules/linked"),
    )
    .unwrap();
    app.write("main.js", "import one from 'linked'; console.log(one);");
    let step =
        Watched::run(&app, "", "node_modules/.bin/esbuild main.js --bundle").without_oracle();
    step.miss();
    world.top().write("unrelated", "");
    step.hit();
}

#[test]
fn eslint_and_jest() {
    let world = World::new();
    let app = world.checkout("app");
    install_packages(&app);
    app.write("package.json", "{}");
    app.write("number.js", "var unused41; module.exports = 41");
    app.write(
        "eslint.config.js",
        "module.exports = [{ rules: { 'no-unused-vars': 'warn' } }]",
    );
    app.write(
        "a.test.js",
        "test('a', () => process.stdout.write(`${require('./number')}`) && undefined)",
    );
    app.write("b.test.js", "test('b', () => {})");
    let edit = |command: &str| {
        follows(
            &app,
            &format!("node_modules/.bin/{command}"),
            "",
            "number.js",
            "",
        )
    };
    edit("eslint number.js");
    app.write("number.js", "module.exports = 41");
    edit("jest --maxWorkers=2");
}

#[test]
fn pytest_and_mypy() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "number.py",
        "from typing import Final\nNUMBER: Final = 41\n",
    );
    app.write(
        "test_number.py",
        "import number\ndef test(tmp_path): print(number.NUMBER)\n",
    );
    app.write("typed.py", "import number\nreveal_type(number.NUMBER)\n");
    follows(&app, "pytest -s", "", "number.py", "");
    follows(&app, "mypy typed.py", "", "number.py", "");

    // Nothing here runs setuptools, so no file's time counts.
    app.write(
        "pyproject.toml",
        "[build-system]\nrequires = ['setuptools']\n",
    );
    app.write("setup.py", "from setuptools import setup");
    let tests = Watched::run(&app, "", "pytest -q").without_oracle();
    tests.miss();
    app.sh("touch number.py");
    tests.hit();

    app.write(
        "test_once.py",
        "def test(cache): assert not cache.get('a/b', 0); cache.set('a/b', 1)",
    );
    tests.miss();
    tests.call().exits(1);
}

#[test]
fn compilers_of_java_rust_fortran_and_protocol_buffers() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "java/Answer.java",
        "class Answer { static int value = 41; }",
    );
    app.write(
        "java/Main.java",
        "class Main { public static void main(String[] all) { System.out.print(Answer.value); } }",
    );
    let javac = "javac -d classes -sourcepath java java/Main.java";
    follows(
        &app,
        javac,
        "classes",
        "java/Answer.java",
        "java -cp classes Main",
    );

    app.write("number.rs", "pub const NUMBER: u8 = 41;");
    app.write(
        "main.rs",
        r#"mod number; fn main() { let unused = 0; print!("{}", number::NUMBER) }"#,
    );
    // rustup's `rustc` finds no toolchain from this world's home folder.
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    follows(
        &app,
        &format!("{} main.rs", rustc.display()),
        "main",
        "number.rs",
        "./main",
    );

    app.write("number.inc", "integer, parameter :: number = 41\n");
    app.write(
        "main.f90",
        "module m\ninclude 'number.inc'\nend module\nuse m\nprint *, number\nend\n",
    );
    follows(
        &app,
        "gfortran main.f90",
        "a.out m.mod",
        "number.inc",
        "./a.out",
    );

    app.write(
        "task.proto",
        "syntax = 'proto3'; message Task { string title = 41; }",
    );
    follows(
        &app,
        "protoc --cpp_out=. task.proto",
        "task.pb.h task.pb.cc",
        "task.proto",
        "grep kTitleField task.pb.h",
    );
}

#[test]
fn a_jar_depends_on_the_times_that_it_holds() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("classes/a", "");
    let step = Watched::run(&app, "", "jar cfM a.jar -C classes .").without_oracle();
    step.is_cached("a.jar");
    step.outcome();
    step.hit();
    app.sh("touch -d 2020-01-01 classes/a");
    step.miss_because("time of `classes/a`");
}

#[test]
fn esbuild_minds_only_its_own_files_above_the_root() {
    let world = World::new();
    let app = world.top().folder("all").folder("app");
    app.folder(".git");
    install_packages(&app);
    app.write("main.ts", "console.log(1)");
    let bundle = Watched::run(&app, "", "node_modules/.bin/esbuild main.ts --bundle");
    bundle.miss();
    app.folder("../unrelated");
    bundle.hit();
    app.write(
        "../tsconfig.json",
        r#"{"compilerOptions": {"alwaysStrict": true}}"#,
    );
    bundle.miss();
}
