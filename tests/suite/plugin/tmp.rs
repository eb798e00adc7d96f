//! The guest's `/tmp`.

use super::{Plugin, probe, warm_world, with_both_probes};

#[test]
fn tmp_is_private_and_starts_empty() {
    with_both_probes(|app, file| {
        let orders = "ls .; ls tmp; mkdir tmp/work; write tmp/work/a one; write tmp/left two; mv tmp/work/a out/a";
        let plugin = Plugin::new(app, "--out out", file, orders);
        assert_eq!(plugin.miss(), ".git/ out/\n\n");
        app.remove("out");
        plugin.hit();
        assert_eq!((app.read("out/a"), app.has("tmp")), ("one".into(), false));
    });
}

#[test]
fn a_projects_own_tmp_is_seen_and_left_alone() {
    let world = warm_world();
    let app = world.checkout("app");
    let plugin = probe(
        &app,
        "",
        "read tmp/mine; rm tmp/mine; write tmp/new x; ls tmp",
    );
    plugin.miss();
    app.write("tmp/mine", "kept");
    let before = app.tree();
    assert_eq!(plugin.miss_because("`tmp`"), "kept\nnew\n");
    app.tree().assert_same_as(&before);
}

#[test]
fn where_the_guest_may_write_nothing_that_it_leaves_is_lost() {
    let world = warm_world();
    for (name, orders, left) in [
        ("tidy", "write tmp/a x; rm tmp/a", ""),
        ("leftover", "write tmp/a x", "./tmp\n./tmp/a\n"),
        ("folder", "mkdir tmp", "./tmp\n"),
        ("file", "write tmp x; mv tmp tmp.done", "./tmp.done\n"),
    ] {
        let app = world.checkout(name);
        assert_eq!(probe(&app, "--out .", orders).miss(), "");
        assert_eq!(app.sh("find . -path './tmp*' | sort"), left, "{orders}");
    }
}
