//! `plugin` through a remote.

use super::mock::Mock;
use super::{machine, push};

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
