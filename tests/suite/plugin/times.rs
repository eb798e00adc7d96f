//! A file's time follows its bytes, so a guest's own cache never hides an edit.

use super::{Plugin, probe, warm_world, with_both_probes};
use crate::harness::noise;

#[test]
fn an_edit_that_keeps_the_size_changes_the_seconds() {
    with_both_probes(|app, file| {
        let plugin = Plugin::new(app, "--force", file, "time module.py");
        let seconds = |text| {
            app.write("module.py", text);
            plugin.miss().trim().parse::<u64>().unwrap() / 1_000_000_000
        };
        let [one, two, again] = ["X=1", "X=2", "X=1"].map(seconds);
        assert!(one != two && one == again, "{one} {two} {again}");
        assert!((315_532_800..1 << 31).contains(&one));
    });
}

#[test]
fn a_written_file_has_the_time_that_the_next_run_will_see() {
    let world = warm_world();
    let app = world.checkout("app");
    app.write("out/file", noise("file", 2 << 20));
    let edits = [
        "patch out/file 1048570 across-two-pieces",
        "append out/file more",
        "resize out/file 1048576",
        "resize out/file 3000000",
        "write out/file short",
    ];
    let orders = edits.map(|edit| format!("{edit}; time out/file"));
    let in_one_run = probe(&app, "--out out", &orders.join("; ")).miss();

    app.write("out/file", noise("file", 2 << 20));
    let apart = edits.map(|edit| {
        probe(&app, "--force --out out", edit).miss();
        probe(&app, "--force", "time out/file").miss()
    });
    assert_eq!(in_one_run, apart.concat());
    assert!(apart.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn a_folders_time_moves_when_the_guest_adds_a_name() {
    let world = warm_world();
    let orders = "time out; write out/new x; time out";
    let printed = probe(&world.checkout("app"), "--out out", orders).miss();
    let (before, after) = printed.trim().split_once('\n').unwrap();
    assert_ne!(before, after);
}
