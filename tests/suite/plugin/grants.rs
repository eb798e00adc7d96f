//! What a guest can reach.

use super::{Plugin, probe, warm_world, with_both_probes};
use crate::harness::{World, assert_holds};

#[test]
fn no_path_or_link_leads_out_of_a_grant() {
    with_both_probes(|app, file| {
        let top = app.world.top();
        top.write("outside/file", "private");
        app.sh(
            "mkdir out; ln -s ../outside up; ln -s \"$(cd ../outside; pwd)\" absolute; \
                ln -s ../../outside out/up; ln -s loop loop",
        );
        let outside = top.path("outside/file").display().to_string();
        let paths = [
            "../outside/file",
            "out/../../outside/file",
            &outside,
            "up/file",
            "absolute/file",
            "out/up/file",
            "loop",
        ];
        let orders = paths.iter().flat_map(|path| {
            [
                format!("read {path}"),
                format!("write {path} x"),
                format!("mv {path} out/taken"),
            ]
        });
        let orders: Vec<String> = orders
            .chain(["ls up".into(), "readlink absolute".into()])
            .collect();
        let before = app.tree();
        let printed = Plugin::new(app, "--out out", file, &orders.join("; ")).miss();
        assert_eq!(printed.lines().count(), orders.len(), "{printed}");
        for (line, order) in printed.lines().zip(&orders) {
            assert!(
                line.starts_with(&format!("{order}: ")),
                "`{order}` gave {line:?}"
            );
        }
        assert_eq!(top.read("outside/file"), "private");
        app.tree().assert_same_as(&before);
    });
}

#[test]
fn only_an_output_folder_can_be_changed() {
    with_both_probes(|app, file| {
        app.sh("mkdir out empty; printf one >file; touch out/mine");
        let orders = "write file x; write new x; append file x; resize file 0; rm file; mkdir new; rmdir empty; \
                      mv file out/file; mv out/mine mine; ln file link; write out/../file x";
        let before = app.tree();
        let printed = Plugin::new(app, "--out out", file, orders).miss();
        assert_eq!(printed, orders.replace("; ", ": ROFS\n") + ": ROFS\n");
        app.tree().assert_same_as(&before);
    });
}

#[test]
fn a_guest_leaves_no_link_that_points_out() {
    let world = warm_world();
    let app = world.checkout("app");
    assert_eq!(
        probe(&app, "--out out", "ln /etc out/link").miss(),
        "ln /etc out/link: PERM\n"
    );
    let before = app.tree();
    for orders in [
        "ln ../../x out/link",
        "ln .. out/top; ln top/../x out/link",
        "mkdir out/a; ln ../../x out/a/link; mv out/a/link out/link",
    ] {
        let finished = probe(&app, "--out out", orders)
            .bypass_because("out/link")
            .exited(1);
        assert_holds(&finished.err(), "lead out of");
        app.tree().assert_same_as(&before);
    }
}

#[test]
fn a_granted_folder_is_seen_under_its_name_or_a_given_one() {
    let world = warm_world();
    let app = world.checkout("app");
    let top = world.top();
    top.sh("mkdir shared; printf one >shared/file; ln -s ../file shared/up; printf app >app/file");
    let plugin = probe(
        &app,
        "--dir ../shared",
        "read ../shared/file; read shared/up; write shared/file x; ls .",
    );
    assert_eq!(
        plugin.miss(),
        "one\nread shared/up: PERM\nwrite shared/file x: ROFS\n.git/ file shared/\n"
    );
    top.write("shared/file", "two");
    plugin.miss_because("shared/file");

    let absolute = top.path("shared").display().to_string();
    let plugin = probe(
        &app,
        &format!("--dir {absolute}"),
        &format!("read {}/file", &absolute[1..]),
    );
    assert_eq!(plugin.miss(), "two\n");

    // The real path is no part of the key.
    let renamed = |real: &str| {
        probe(
            &app,
            &format!("--dir ../{real}::/opt/sdk --out ../{real}-out::out"),
            "copy opt/sdk/file out/file",
        )
    };
    renamed("shared").without_oracle().miss();
    top.sh("cp -r shared copy");
    renamed("copy").without_oracle().hit();
    assert_eq!(top.read("copy-out/file"), "two");
}

#[test]
fn a_grant_that_cannot_be_made_is_a_wrong_call() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("touch file; mkdir lib ../lib");
    for (options, cause) in [
        ("--dir missing", "missing"),
        ("--out file", "file"),
        ("--dir ..", "FOLDER::NAME"),
        ("--dir lib --dir ../lib", "FOLDER::NAME"),
        ("--dir ../store", "inside the cache"),
        ("--out ../store/blobs", "inside the cache"),
        ("--out ..::all", "the cache is inside"),
        ("--env NAME", "NAME=VALUE"),
    ] {
        let finished = probe(&app, options, "say ran").call().exits(2);
        assert_holds(&finished.err(), cause);
        assert_eq!(finished.out(), "");
    }
}

#[test]
fn a_store_inside_a_grant_is_hidden() {
    let world = World::new();
    let store = world.path("app/cache");
    let world = world.with_env("AUTO_CACHE_DIR", store);
    let app = world.checkout("app");
    app.sh("ln -s cache link");
    let plugin = probe(&app, "", "ls .; ls cache; read link/CACHEDIR.TAG").without_oracle();
    assert_eq!(
        plugin.miss(),
        ".git/ link@\nls cache: NOENT\nread link/CACHEDIR.TAG: NOENT\n"
    );
    plugin.hit();
}

#[test]
fn a_fifo_is_refused_without_waiting() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh("mkfifo pipe");
    let plugin = probe(&app, "", "read pipe");
    assert_eq!(plugin.miss(), "read pipe: NOTSUP\n");
    app.sh("rm pipe; printf one >pipe");
    assert_eq!(plugin.miss_because("pipe"), "one\n");
}

#[test]
fn one_folder_cannot_be_written_under_two_names() {
    with_both_probes(|app, file| {
        let call = app.autocache("plugin --out a::one --out a::two").arg(file);
        assert_holds(&call.exits(2).err(), "under another name");
    });
}
