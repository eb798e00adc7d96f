//! Files that cannot run, and guests that do not stop.

use super::{Plugin, entries, probe, warm_world, with_both_probes};
use crate::harness::assert_holds;

#[test]
fn a_file_that_is_no_wasi_command_is_a_wrong_call() {
    let world = warm_world();
    let app = world.checkout("app");
    let wat = |text| wat::parse_str(text).unwrap();
    let cases = [
        (b"#!/bin/sh\n".to_vec(), "not WebAssembly"),
        (Vec::new(), "not WebAssembly"),
        (
            std::fs::read(&*super::PROBE).unwrap()[..999].to_vec(),
            "end-of-file",
        ),
        (
            wat(r#"(module (import "env" "launch" (func)) (func (export "_start")))"#),
            "env::launch",
        ),
        (
            wat(r#"(module (import "wasi_snapshot_preview1" "fd_close" (func)))"#),
            "fd_close",
        ),
        (wat("(module)"), "_start"),
        // The code of these is invalid, so a message about anything else came before compiling.
        (
            wat(r#"(module (import "env" "early" (func)) (func drop))"#),
            "env::early",
        ),
        (wat("(module (func drop))"), "_start"),
        (
            wat(r#"(component (import "early" (func)) (core module (func drop)))"#),
            "`early`",
        ),
        (
            wat(r#"(component (import "acme:net/dial" (instance (export "dial" (func)))))"#),
            "acme:net/dial",
        ),
        (wat("(component)"), "wasi:cli/run"),
    ];
    let plugin = Plugin::new(&app, "--out out", "bad.wasm".as_ref(), "");
    assert_holds(&plugin.call().exits(2).err(), "bad.wasm");
    for (bytes, cause) in cases {
        app.write("bad.wasm", bytes);
        let error = plugin.call().exits(2).err();
        assert!(
            error.starts_with("autocache: error: cannot run `bad.wasm`: "),
            "{error}"
        );
        assert_holds(&error, cause);
    }
    app.sh("rm bad.wasm; mkfifo bad.wasm");
    assert_holds(&plugin.call().exits(2).err(), "not a regular file");
    assert!(!app.has("out"));
    assert!(entries(&world, "plugin").is_empty());
}

#[test]
fn a_guest_that_is_stopped_leaves_nothing() {
    with_both_probes(|app, file| {
        app.write("out/old", "old");
        let before = app.tree();
        for (options, order, cause) in [
            ("", "trap", "trapped"),
            ("--timeout 0.3", "spin", "--timeout"),
            ("--max-memory 50MB", "hog", "--max-memory"),
            ("--max-memory 5MB", "litter out", "--max-memory"),
            ("--max-output 100KB", "flood", "--max-output"),
            ("--max-output 100KB", "fill out/new", "--max-output"),
            ("", "resize out/new 1000000000000000", "--max-output"),
            ("", "patch out/new 9000000000000000000 x", "--max-output"),
        ] {
            let plugin = Plugin::new(
                app,
                "--out out --out fresh",
                file,
                &format!("rm out/old; write out/new x; {order}"),
            );
            let finished = plugin
                .with(options)
                .without_oracle()
                .bypass_because(cause)
                .exited(1);
            assert!(
                finished.err().starts_with("autocache: error: the plugin "),
                "{finished}"
            );
            assert_holds(&finished.err(), cause);
            assert!(finished.stdout.len() <= 100_000);
            app.tree().assert_same_as(&before);
        }
        assert!(entries(app.world, "plugin").is_empty());
    });
}

#[test]
fn what_a_module_does_before_or_without_wasi_is_bounded_too() {
    let world = warm_world();
    let app = world.checkout("app");
    for (fields, cause) in [
        (r#"(func $f (export "_start") (call $f))"#, "stack"),
        (
            r#"(func $f (export "_start") (loop (br 0))) (start $f)"#,
            "--timeout",
        ),
        (r#"(memory 60000) (func (export "_start"))"#, "--max-memory"),
        (
            r#"(table 0 funcref) (func (export "_start") (drop (table.grow (ref.null func) (i32.const 1000000000))))"#,
            "--max-memory",
        ),
    ] {
        app.write(
            "bad.wasm",
            wat::parse_str(format!("(module {fields})")).unwrap(),
        );
        let options = if cause == "--timeout" {
            "--timeout 0.3"
        } else {
            ""
        };
        Plugin::new(&app, options, "bad.wasm".as_ref(), "")
            .bypass_because(cause)
            .exited(1);
    }
}

#[test]
fn an_address_outside_the_guests_memory_is_an_error_for_the_guest() {
    let world = warm_world();
    let app = world.checkout("app");
    let module = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\f0\ff\ff\ff\ff\ff\ff\ff")
        (func (export "_start") (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;
    app.write("bad.wasm", wat::parse_str(module).unwrap());
    // WASI's `EFAULT`.
    Plugin::new(&app, "", "bad.wasm".as_ref(), "")
        .call()
        .exits(21);
}

#[test]
fn a_limit_that_makes_no_sense_is_a_wrong_call() {
    let world = warm_world();
    let app = world.checkout("app");
    for options in [
        "--timeout soon",
        "--timeout=-1",
        "--max-memory lots",
        "--max-output 1XB",
    ] {
        let finished = probe(&app, options, "say ran").call().exits(2);
        assert_holds(&finished.err(), options.split([' ', '=']).next().unwrap());
        assert_eq!(finished.out(), "");
    }
}

#[test]
fn a_rule_for_a_plugin_is_reported_as_having_no_effect() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = '*.wasm'\nignore = ['logs']",
    );
    let warnings = probe(&app, "", "exit 0")
        .call()
        .succeeds()
        .warnings()
        .concat();
    assert_holds(&warnings, "autocache.toml:1 has no effect");
}

#[test]
fn a_real_path_into_a_grant_gets_a_hint() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("../sdk/a.h", "");
    let (own, sdk) = (world.path("app"), world.path("sdk"));
    for (folder, seen_as) in [(own, "/`"), (sdk, "/usr`")] {
        let orders = format!("read {}/a.h; exit 1", folder.display());
        let finished = probe(&app, "--dir ../sdk::/usr", &orders).call().exits(1);
        let hint = format!("sees `{}` as `{seen_as}", folder.display());
        assert_holds(&finished.warnings().concat(), &hint);
    }
}
