//! Nothing reaches a guest but its arguments and the files that it reads.

use super::{KEEPER, Plugin, warm_world, with_both_probes};

#[test]
fn two_real_runs_in_different_checkouts_see_the_same() {
    with_both_probes(|app, file| {
        let other = app.world.checkout("other");
        app.sh("mkdir src; cd src; for name in $(seq 40); do echo >$name; done");
        other.sh("mkdir -p src; cd src; for name in $(seq 40 -1 1); do echo >$name; done; touch -d 2001-01-01 *; ln -f 1 ../../more");
        let orders = "now; random; sleep 86400; now; random; ls src; stat src; stat src/1; stat src/2; write out/a b; stat out/a; env";
        let run = |checkout| {
            let call = Plugin::new(checkout, "--force --out out", file, orders).call();
            call.env("SECRET", "of the host").succeeds().out()
        };
        let printed = run(app);
        assert_eq!(printed, run(&other));
        // With an old output in place, too.
        assert_eq!(printed, run(app));

        let lines: Vec<&str> = printed.lines().collect();
        let [before, after] =
            [0, 2].map(|line| lines[line].parse::<u64>().unwrap() / 1_000_000_000);
        assert_eq!([before, after], [315_532_800, 315_532_800 + 86_400]);
        assert_ne!(lines[1], lines[3], "the random numbers do not repeat");
        let mut names: Vec<String> = (1..=40).map(|name| name.to_string()).collect();
        names.sort();
        assert_eq!(lines[4], names.join(" "));
        assert_ne!(
            lines[6], lines[7],
            "each file has an inode number of its own"
        );
        assert_eq!(lines[9], "", "no variable is inherited");
    });
}

#[test]
fn the_earliest_of_several_timers_wakes_a_component() {
    let world = warm_world();
    let plugin = Plugin::new(
        &world.checkout("app"),
        "",
        &KEEPER,
        "race 3 1 2; race 1 2; race 5 0",
    );
    assert_eq!(plugin.miss(), "[1]\n[0]\n[1]\n");
}

#[test]
fn a_component_gets_no_socket() {
    let world = warm_world();
    let plugin = Plugin::new(&world.checkout("app"), "", &KEEPER, "sockets");
    assert_eq!(plugin.miss(), "tcp false, udp false\n");
}
