//! A run depends on what the guest looked at, and on nothing else.

use super::{PROBE, Plugin, probe, warm_world, with_both_probes};
use crate::harness::{Counts, Gate, World, assert_holds, noise};

#[test]
fn only_a_file_that_was_looked_at_counts() {
    with_both_probes(|app, file| {
        app.sh("mkdir src; printf one >src/read; printf 1 >measured; printf 1 >src/unread");
        let plugin = Plugin::new(app, "", file, "read src/read; size measured");
        assert_eq!(plugin.miss(), "one\n1\n");
        app.sh("printf 22 >src/unread; touch src/new src/read");
        plugin.hit();
        app.write("src/read", "two");
        assert_eq!(plugin.miss_because("src/read"), "two\n1\n");
        app.write("measured", "22");
        assert_eq!(plugin.miss_because("measured"), "two\n2\n");
        app.sh("printf one >src/read; printf 1 >measured");
        assert_eq!(plugin.hit(), "one\n1\n");
    });
}

#[test]
fn a_failed_look_up_counts_at_the_name_where_it_failed() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(&app, "", "read a/b");
    assert_eq!(plugin.miss(), "read a/b: NOENT\n");
    app.write("a", "a file");
    assert_eq!(plugin.miss_because("`a`"), "read a/b: NOTDIR\n");
    app.write("a", "another file, which is still no folder");
    plugin.hit();
    app.sh("rm a; mkdir a");
    assert_eq!(plugin.miss_because("`a`"), "read a/b: NOENT\n");
    app.sh("ln -s nowhere a/b");
    plugin.miss_because("a/b");
    app.write("a/nowhere", "found");
    assert_eq!(plugin.miss_because("a/nowhere"), "found\n");
}

#[test]
fn a_listing_covers_names_and_kinds_but_not_contents() {
    with_both_probes(|app, file| {
        app.sh("mkdir -p src/folder; touch src/file");
        let plugin = Plugin::new(app, "", file, "ls src");
        assert_eq!(plugin.miss(), "file folder/\n");
        app.write("src/folder/inner", "");
        plugin.hit();
        app.sh("rm src/file; ln -s folder src/file");
        assert_eq!(plugin.miss_because("`src"), "file@ folder/\n");
        app.sh("mkfifo src/pipe");
        assert_eq!(plugin.miss_because("`src`"), "file@ folder/ pipe?\n");
    });
}

#[test]
fn a_listed_folder_that_became_a_link_to_its_twin_is_a_miss() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("src/file", "one");
    let plugin = probe(&app, "", "ls src; read src/file; readlink src");
    plugin.miss();
    app.sh("mv src moved; ln -s moved src");
    assert_eq!(plugin.miss_because("`src`"), "file\none\nmoved\n");
}

#[test]
fn a_listing_stands_for_the_names_that_it_lacks() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("src/file", "one");
    let plugin = probe(&app, "", "ls src; read src/other");
    plugin.miss();
    app.write("src/file", "two");
    plugin.hit();
    app.write("src/other", "here");
    assert_eq!(plugin.miss_because("`src`"), "file other\nhere\n");
}

#[test]
fn a_link_counts_with_what_it_leads_to() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("mkdir a b; printf A >a/file; printf B >b/file; ln -s a current");
    let plugin = probe(&app, "", "read current/file");
    assert_eq!(plugin.miss(), "A\n");
    app.sh("ln -sfn b current");
    assert_eq!(plugin.miss_because("current"), "B\n");
    app.write("b/file", "C");
    assert_eq!(plugin.miss_because("b/file"), "C\n");
    // The same bytes under the same name, but now out of the guest's reach.
    app.sh("mv b ../b; ln -s ../b b");
    assert_eq!(plugin.miss_because("`b`"), "read current/file: PERM\n");
}

#[test]
fn new_bytes_with_the_old_size_and_time_are_a_miss() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("printf one >file; printf two >other; touch -d 2001-01-01 file other; sleep 0.1");
    let plugin = probe(&app, "", "read file");
    plugin.miss();
    plugin.hit();
    app.sh("cp -p other file");
    assert_eq!(plugin.miss_because("file"), "two\n");
}

#[test]
fn a_file_too_large_to_hold_is_read_whole() {
    let world = warm_world();
    let app = world.checkout("app");
    let bytes = noise("large", 70 << 20);
    app.write("large", &bytes);
    let plugin = probe(&app, "--out out", "copy large out/large").without_oracle();
    plugin.miss();
    assert!(app.bytes("out/large") == bytes);
}

#[test]
fn an_edit_during_the_run_is_not_stored_even_if_it_is_undone() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("file", "one");
    let gate = Gate::closed(&world, "stdin");
    let script =
        format!("{{ {gate}; }} | autocache plugin \"$0\" -- 'read file' stdin 'read file'");
    let call = app.shell(&script).arg(&*PROBE);
    let running = call.spawn();
    running.await_output("one");
    app.write("file", "two");
    app.write("file", "one");
    gate.open();
    assert_eq!(running.wait().exited(0).out(), "one\n\none\n");
    assert_eq!(world.counts(), Counts::of(0, 0, 1));
    assert_holds(&app.reasons(), "`file` changed while");

    let plugin = probe(&app, "", "read file; stdin; read file");
    plugin.miss();
    plugin.hit();
}

#[test]
fn an_unreadable_file_is_not_stored() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    // The build folder may be closed to the world's user.
    let program = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join("autocache-wasi");
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg(program)
            .arg(world.path("bin"))
            .status()
            .unwrap()
            .success()
    );
    app.write("probe.wasm", std::fs::read(&*PROBE).unwrap());
    app.sh("printf secret >file; chmod 000 file");
    let plugin = Plugin::new(&app, "", "probe.wasm".as_ref(), "read file").without_oracle();
    assert_eq!(
        plugin.bypass_because("`file` cannot be read").out(),
        "read file: ACCES\n"
    );
    app.sh("chmod 644 file");
    assert_eq!(plugin.miss(), "secret\n");
}

#[test]
fn the_plugin_its_arguments_and_its_variables_are_in_the_key() {
    let world = warm_world();
    let app = world.checkout("app");
    let mut wasm = std::fs::read(&*PROBE).unwrap();
    app.write("tool.wasm", &wasm);
    let plugin = |options, orders| {
        Plugin::new(&app, options, "tool.wasm".as_ref(), orders).with("--name step")
    };
    plugin("", "env").miss_because("first run");
    plugin("--env MODE=", "env").miss_because("MODE");
    assert_eq!(
        plugin("--env MODE=s3cret", "env").miss_because("MODE"),
        "MODE=s3cret\n"
    );
    plugin("", "env").hit();
    plugin("", "env; say more").miss_because("say more");
    // An empty custom section.
    wasm.extend([0, 1, 0]);
    app.write("tool.wasm", wasm);
    plugin("", "env; say more").miss_because("tool.wasm");

    plugin("--env TOKEN=hunter2", "say hello").miss();
    world.store().shell("grep -r hunter2 .").exits(1);
}

#[test]
fn a_second_checkout_hits() {
    with_both_probes(|app, file| {
        let other = app.world.checkout("elsewhere/with a longer name");
        for checkout in [app, &other] {
            checkout.write("src/in", "one");
        }
        let plugin = Plugin::new(
            app,
            "--out out",
            file,
            "ls .; stat src/in; copy src/in out/in",
        );
        let printed = plugin.miss();
        assert_eq!(plugin.at(&other).without_oracle().hit(), printed);
        other.tree().assert_same_as(&app.tree());
    });
}

#[test]
fn processes_that_miss_at_once_run_the_plugin_once() {
    let world = warm_world();
    let app = world.checkout("app");
    let call = probe(&app, "--out out", "write out/file one; say done").call();
    let running: Vec<_> = (0..4).map(|_| call.spawn()).collect();
    for process in running {
        assert_eq!(process.wait().exited(0).out(), "done\n");
    }
    assert_eq!(world.counts(), Counts::of(3, 1, 0));
    assert_eq!(app.read("out/file"), "one");
}

#[test]
fn a_mode_counts_only_if_an_output_keeps_it() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(&app, "--out out", "read in; append out/log +");
    app.sh("mkdir out; printf one | tee in >out/log");
    plugin.miss();
    app.sh("printf one >out/log; chmod 600 in");
    plugin.hit();
    app.sh("printf one >out/log; chmod 600 out/log");
    plugin.miss();
    assert_holds(&app.reasons(), "the mode of `out/log`");
}
