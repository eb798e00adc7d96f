//! `--whole`: a folder that is in the key as one digest.

use super::{PROBE, entries, probe, warm_world};
use crate::harness::assert_holds;

#[test]
fn any_change_that_a_guest_could_see_is_a_miss() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("mkdir -p ../sdk/lib; printf one >../sdk/lib/a; ln -s a ../sdk/lib/link");
    let plugin = probe(
        &app,
        "--whole ../sdk::/usr",
        "read usr/lib/link; read usr/gone",
    );
    assert_eq!(plugin.miss(), "one\nread usr/gone: NOENT\n");
    let key = entries(&world, "plugin")[0]["key"].clone();
    let record = world.autocache("inspect").arg(key.as_str().unwrap());
    assert!(!record.succeeds().out().contains("usr/lib/a"));

    app.sh("chmod 600 ../sdk/lib/a; touch ../sdk/lib/a");
    plugin.hit();
    for edit in [
        "printf two >lib/a",
        "printf here >gone",
        "ln -sfn ../gone lib/link",
        "mkdir empty",
    ] {
        app.sh(&format!("cd ../sdk; {edit}"));
        plugin.miss_because("`/usr` changed");
    }
    assert_eq!(plugin.hit(), "here\nhere\n");
}

#[test]
fn a_description_covers_the_folder_and_shows_no_secret() {
    let world = warm_world();
    let app = world.checkout("app");
    let describe = || {
        let call = app.autocache("plugin --describe --whole sdk --env TOKEN=hunter2");
        call.arg(&*PROBE).succeeds().out()
    };
    app.write("sdk/a", "one");
    let first = describe();
    assert_eq!(first, describe());
    assert!(!first.contains("68756e74657232"), "{first}");
    app.write("sdk/a", "two");
    assert_ne!(first, describe());

    let both = probe(&app, "--whole sdk --out sdk", "").call().exits(2);
    assert_holds(&both.err(), "cannot also be an output");
}
