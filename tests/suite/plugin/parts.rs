//! The `plugin` world.

use super::{KEEPER, Plugin, entries, warm_world};
use crate::harness::assert_holds;

#[test]
fn the_example_redoes_only_the_pages_that_changed() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("mkdir docs; echo '# One' >docs/one.md; echo '*two*' >docs/two.md; echo three >docs/three.md");
    let plugin = Plugin::new(
        &app,
        "--out site",
        &xtask::guests::markdown().unwrap(),
        "docs; site",
    )
    .without_oracle();
    let run = || plugin.with("-v").call().succeeds().err();
    assert_holds(&run(), "0 reused, 3 made");
    assert_eq!(app.read("site/one.html"), "<h1>One</h1>\n");
    plugin.hit();

    app.write("docs/two.md", "**two**");
    app.remove("site");
    assert_holds(&run(), "2 reused, 1 made");
    assert_eq!(
        app.sh("cat site/*"),
        "<h1>One</h1>\n<p>three</p>\n<p><strong>two</strong></p>\n"
    );
    assert_holds(
        &plugin.with("-v --force").call().succeeds().err(),
        "0 reused, 3 made",
    );
}

#[test]
fn a_plugin_neither_reads_nor_replaces_the_entries_of_another() {
    let world = warm_world();
    let app = world.checkout("app");
    let wasm = std::fs::read(&*KEEPER).unwrap();
    app.write("one/tool.wasm", &wasm);
    app.write("renamed.wasm", &wasm);
    // With an empty custom section it is another plugin, of the same name.
    app.write("two/tool.wasm", [&wasm[..], &[0, 1, 0]].concat());
    let run = |file: &str, orders| {
        Plugin::new(&app, "", file.as_ref(), orders)
            .without_oracle()
            .miss()
    };
    assert_eq!(
        run("one/tool.wasm", "get k; put k first; get k"),
        "none\nfirst\n"
    );
    assert_eq!(run("two/tool.wasm", "get k; put k second"), "none\n");
    assert_eq!(run("renamed.wasm", "get k"), "first\n");

    // Nor do the user's own keys meet a plugin's.
    app.autocache("get k value").exits(1);
    app.autocache("put other renamed.wasm").succeeds();
    assert_eq!(run("two/tool.wasm", "get k; get other"), "second\nnone\n");
}

#[test]
fn parts_are_kept_only_from_a_run_that_succeeds_and_only_while_intact() {
    let world = warm_world();
    let app = world.checkout("app");
    let keeper = |orders| Plugin::new(&app, "", &KEEPER, orders).without_oracle();
    keeper("put k value; trap").bypass_because("trapped");
    keeper("put k value; fail")
        .bypass_because("failed")
        .exited(1);
    keeper("put k value")
        .with("--max-output 4")
        .bypass_because("--max-output");
    assert!(entries(&world, "plugin-part").is_empty());

    keeper("put k value").miss();
    assert_eq!(keeper("get k").miss(), "value\n");
    app.shell("chmod u+w \"$0\"; printf VALUE >\"$0\"")
        .arg(world.blob("value"))
        .succeeds();
    assert_eq!(keeper("get k; get k").miss(), "none\nnone\n");
}

#[test]
fn a_key_tells_fields_apart() {
    let world = warm_world();
    let printed = Plugin::new(
        &world.checkout("app"),
        "",
        &KEEPER,
        "key ab c; key a bc; key ab c",
    )
    .miss();
    let keys: Vec<_> = printed.lines().collect();
    assert!(keys[0] != keys[1] && keys[0] == keys[2], "{printed}");
}

#[test]
fn check_shows_a_plugin_whose_result_depends_on_its_parts() {
    let world = warm_world();
    let app = world.checkout("app");
    let keeper = |orders| Plugin::new(&app, "", &KEEPER, orders).without_oracle();
    keeper("put k value").miss();
    keeper("get k").miss();
    assert_holds(
        &keeper("get k").with("--check").call().succeeds().err(),
        "stdout differs",
    );
}
