//! What a guest writes, and what a hit makes of it.

use super::{PROBE, Plugin, probe, warm_world, with_both_probes};
use crate::harness::{Gate, World, assert_holds};

#[test]
fn a_hit_does_not_depend_on_files_that_are_replaced_or_left_alone() {
    with_both_probes(|app, file| {
        let plugin = Plugin::new(
            app,
            "--out build/out",
            file,
            "ls .; write build/out/file new",
        );
        plugin.miss();
        plugin.hit();
        app.sh("printf edited >build/out/file; printf mine >build/out/other");
        plugin.hit();
        assert_eq!(
            [app.read("build/out/file"), app.read("build/out/other")],
            ["new", "mine"]
        );
        app.remove("build");
        plugin.hit();
        assert_eq!(app.read("build/out/file"), "new");
    });
}

#[test]
fn a_file_that_is_written_under_another_name_and_renamed_hits_again() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(&app, "--out out", "write out/new one; mv out/new out/file");
    plugin.miss();
    plugin.hit();
    // The run would destroy this file, and the stored one knows nothing of it.
    app.write("out/new", "left over");
    plugin.miss();
    assert!(!app.has("out/new"));
}

#[test]
fn an_old_output_that_the_guest_notices_is_an_input() {
    let world = warm_world();
    let app = world.checkout("app");
    for orders in [
        "append out/file +",
        "size out/file; write out/file longer",
        "patch out/file 4 +",
    ] {
        let plugin = probe(&app, "--out out", orders);
        app.write("out/file", "one");
        plugin.miss();
        app.write("out/file", "one");
        plugin.hit();
        app.write("out/file", "three");
        plugin.miss();
    }
    app.remove("out");
    let plugin = probe(&app, "--out out", "create out/file");
    assert_eq!(plugin.miss(), "");
    assert_eq!(plugin.miss(), "create out/file: EXIST\n");
}

#[test]
fn deletions_moves_links_and_empty_folders_come_back() {
    with_both_probes(|app, file| {
        let lay_out = "rm -rf out; mkdir -p out/old/deep out/empty; printf x >out/old/deep/tool; \
                       chmod 755 out/old/deep/tool; printf y >out/stale";
        let orders = "rm out/stale; mkdir out/stale; rmdir out/empty; mv out/old out/new; ln new/deep out/link";
        let plugin = Plugin::new(app, "--out out", file, orders);
        app.sh(lay_out);
        assert_eq!(plugin.miss(), "");
        let made = app.tree();
        assert_eq!(
            app.sh("find out | sort | xargs"),
            "out out/link out/new out/new/deep out/new/deep/tool out/stale\n"
        );
        assert_eq!(app.mode("out/link/tool"), 0o755);
        app.sh(lay_out);
        plugin.hit();
        app.tree().assert_same_as(&made);
    });
}

#[test]
fn an_output_that_became_a_folder_or_a_link_is_a_miss() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("source", "mine");
    let plugin = probe(&app, "--out out", "write out/file new");
    plugin.miss();
    app.sh("rm out/file; mkdir out/file");
    assert_eq!(
        plugin.miss_because("out/file"),
        "write out/file new: ISDIR\n"
    );
    app.sh("rmdir out/file; ln -s ../source out/file");
    assert_eq!(
        plugin.miss_because("out/file"),
        "write out/file new: ROFS\n"
    );
    assert_eq!(app.read("source"), "mine");
}

#[test]
fn the_current_folder_can_be_an_output() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("printf one >script; chmod 750 script");
    let plugin = probe(&app, "--out .", "append script +; write new file");
    plugin.miss();
    assert_eq!(
        (app.read("script"), app.mode("script")),
        ("one+".into(), 0o750)
    );
    app.sh("printf one >script; rm new");
    plugin.hit();
}

#[test]
fn an_output_folder_may_be_the_users_own_link() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("mkdir ../elsewhere; ln -s ../elsewhere out");
    let plugin = probe(&app, "--out out", "write out/file one").without_oracle();
    plugin.miss();
    app.remove("out/file");
    plugin.hit();
    assert!(app.stat("out").is_symlink());
    assert_eq!(world.top().read("elsewhere/file"), "one");
}

#[test]
fn new_files_follow_the_umask() {
    let world = warm_world();
    let app = world.checkout("app");
    for (umask, modes) in [
        ("022", [0o755, 0o644]),
        ("077", [0o700, 0o600]),
        ("022", [0o755, 0o644]),
    ] {
        let script = format!(
            "rm -rf out; umask {umask}; autocache plugin --out out \"$0\" -- 'mkdir out/a' 'write out/a/b c'"
        );
        app.shell(&script).arg(&*PROBE).succeeds();
        assert_eq!([app.mode("out/a"), app.mode("out/a/b")], modes);
    }
    assert_eq!(world.stat("hits"), 1);
}

#[test]
fn writes_reach_the_disk_only_when_the_run_ends() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("out/old", "old");
    let before = app.tree();
    let gate = Gate::closed(&world, "stdin");
    let script = format!(
        "{{ {gate}; }} | autocache plugin --out out \"$0\" -- 'rm out/old' 'write out/new new' 'read out/new' stdin"
    );
    let running = app.shell(&script).arg(&*PROBE).spawn();
    running.await_output("new");
    app.tree().assert_same_as(&before);
    gate.open();
    running.wait().exited(0);
    assert_eq!(app.sh("ls out"), "new\n");
}

#[test]
fn a_run_that_fails_keeps_its_status_and_its_files_and_is_not_stored() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(&app, "--out out", "write out/log why; exit 3");
    for _ in 0..2 {
        plugin.bypass_because("3").exited(3);
    }
    assert_eq!(app.read("out/log"), "why");
    probe(&app, "", "exit 256")
        .bypass_because("failed")
        .exited(255);
}

#[test]
fn a_damaged_output_is_a_miss_that_repairs_itself() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(
        &app,
        "--out out",
        "write out/a first; write out/b second; say printed",
    );
    plugin.miss();
    for bytes in ["second", "printed\n"] {
        app.remove("out");
        app.shell("chmod u+w \"$0\"; printf X | dd of=\"$0\" conv=notrunc")
            .arg(world.blob(bytes))
            .succeeds();
        assert_eq!(plugin.miss_because("damaged"), "printed\n");
    }
}

#[test]
fn force_runs_the_plugin_again() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(&app, "", "say hello");
    plugin.miss();
    plugin.with("--force").miss();
    assert_holds(&app.reasons(), "--force");
    plugin.hit();
}

#[test]
fn a_cache_that_cannot_be_used_costs_one_warning() {
    let world = World::new();
    let app = world.checkout("app");
    world.top().write("store/someone else's", "file");
    let finished = probe(&app, "--out out", "write out/file one; say done")
        .call()
        .succeeds();
    assert_eq!(
        (finished.out(), finished.warnings().len()),
        ("done\n".into(), 1),
        "{finished}"
    );
    assert_eq!(app.read("out/file"), "one");
}

#[test]
fn a_compiler_that_only_measures_its_old_output_hits_whatever_that_was() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("clang.wasm", std::fs::read(&*PROBE).unwrap());
    let clang =
        |orders| Plugin::new(&app, "--out out", "clang.wasm".as_ref(), orders).without_oracle();
    let compile = clang("size out/a.o; copy a.c out/new; mv out/new out/a.o");
    for source in ["one", "and two"] {
        app.write("a.c", source);
        compile.miss();
        compile.hit();
        app.remove("out");
        compile.hit();
        assert_eq!(app.read("out/a.o"), source);
    }
    let reader = clang("read out/a.o; write out/a.o three");
    assert_eq!([reader.miss(), reader.miss()], ["and two\n", "three\n"]);

    // A file that is moved keeps its mode, so the old output matters even though it was emptied.
    let mover = clang("size out/a.o; write out/a.o five; mv out/a.o out/0.o; write out/a.o six");
    mover.miss();
    assert_eq!([app.read("out/0.o"), app.read("out/a.o")], ["five", "six"]);

    // These are what `__has_include` and `__has_embed` of the output do.
    app.remove("out");
    let seeker = clang("read out/a.o; write out/a.o four");
    assert_eq!(
        [seeker.miss(), seeker.miss()],
        ["read out/a.o: NOENT\n", "four\n"]
    );
    app.write("a.c", "#if __has_embed(\"out/a.o\")");
    assert_eq!([compile.miss(), compile.miss()], ["4\n", "26\n"]);
}

#[test]
fn steps_that_share_an_output_folder_are_each_compared_with_their_own_last_run() {
    let world = warm_world();
    let app = world.checkout("app");
    let copy = |name: &str| probe(&app, "--out out", &format!("copy {name} out/{name}"));
    for name in ["a", "b"] {
        app.write(name, "one");
        copy(name).miss();
    }
    app.write("a", "two");
    copy("a").miss_because("`a` changed");
}

#[test]
fn an_absolute_out_that_the_plugin_names_relatively_gets_a_hint() {
    let world = warm_world();
    let app = world.checkout("app");
    let options = format!("--out {}", app.path("out").display());
    let failed = probe(&app, &options, "write out/a x; exit 1")
        .call()
        .exits(1);
    assert_holds(&failed.err(), "`--out out`");
}
