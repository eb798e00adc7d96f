//! `plugin` through a remote.

use super::mock::Mock;
use super::{machine, push};
use crate::harness::{World, assert_holds};

#[test]
fn a_plugins_result_travels_and_its_machine_code_does_not() {
    let (remote, probe) = (Mock::start(), xtask::guests::probe().unwrap());
    // No guest can start within the second limit, so that call ran none.
    for (options, hits) in [("", 0), ("--max-memory 1", 1)] {
        let world = machine(&remote.url);
        let app = world.checkout("app");
        app.folder("out");
        let call = app.autocache("plugin --out out").words(options).arg(&probe);
        call.arg("--").arg("write out/file made").succeeds();
        assert_eq!(app.read("out/file"), "made");
        assert_eq!(world.stat("remote_hits"), hits, "{}", app.reasons());
        push(&world);
    }
    remote.only("key");
    assert_eq!(remote.count("PUT /v1-blob"), 0);
}

#[test]
fn a_plugins_variable_may_be_a_credential_and_its_downloaded_result_may_lose_trust() {
    let (remote, probe) = (Mock::start(), xtask::guests::probe().unwrap());
    let plugin = |world: &World, options: &str, order: &str| {
        let call = world.checkout("app").autocache("plugin").words(options);
        call.arg(&probe).arg("--").arg(order)
    };
    let world = machine(&remote.url);
    plugin(&world, "--env API_TOKEN=ghs_16C7e42F", "env").succeeds();
    plugin(&world, "", "say hello").succeeds();
    let skipped = push(&world)["skipped"].to_string();
    assert_holds(&skipped, "its stdout contains the value of API_TOKEN");
    remote.only("key");

    // The same machine with an empty store. No guest can start within this limit, so only a hit succeeds.
    world.store().sh("rm -r records/*");
    let hit = plugin(&world, "--max-memory 1", "say hello");
    hit.succeeds();
    let key = world.top().sh("autocache keygen key");
    assert!(
        !hit.env("AUTO_CACHE_TRUSTED_KEYS", key)
            .run()
            .status
            .success()
    );
    assert_holds(&world.checkout("app").reasons(), "not trusted");
}
