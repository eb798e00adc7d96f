//! A program cannot tell by its stack, environment, limits or signals that it is part of a build.

use super::report;
use crate::harness::{Folder, World};
use crate::trace::Watched;

fn with_probe(world: &World) -> Folder<'_> {
    let app = world.checkout("app");
    app.write("unnoticed.c", include_str!("unnoticed.c"));
    // Binding a function at its first call takes more stack than anything that the test measures.
    app.sh("gcc -Wl,-z,now unnoticed.c -o unnoticed");
    app
}

#[test]
fn starting_programs_takes_no_more_stack_or_memory() {
    let world = World::new();
    let app = with_probe(&world);
    let [bare, cached] = ["", "autocache"].map(|front| {
        let used = app.sh(&format!("{front} ./unnoticed stack"));
        used.trim().parse::<u32>().unwrap()
    });
    assert!(cached < bare + 512, "{cached} against {bare}");
    Watched::prefixed(&app, "./unnoticed vfork").counts([0, 0, 0]);
}

#[test]
fn the_environment_has_its_order_and_is_followed_by_the_auxiliary_vector() {
    let world = World::new();
    let app = with_probe(&world);
    app.write("theirs.c", "int theirs;");
    app.sh("gcc -shared -fPIC theirs.c -o theirs.so");
    for own in ["", "LD_PRELOAD=./theirs.so"] {
        let show = |front: &str| {
            app.sh(&format!("env -i Z=1 {own} PATH=$PATH AUTO_CACHE_DIR=$AUTO_CACHE_DIR A=1 {front} ./unnoticed environment"))
        };
        for front in ["autocache", "autocache env", "autocache run --"] {
            assert_eq!(show(front), show(""), "{own} {front}");
        }
    }
}

#[test]
fn a_file_size_limit_and_a_seccomp_filter_meet_nothing_of_ours() {
    let world = World::new();
    let app = with_probe(&world);
    Watched::prefixed(&app, "./unnoticed filter")
        .counts([0, 0, 0])
        .exited(0);
    let script = Watched::prefixed(&app, "sh -c").arg("ulimit -f 0; sleep 0.1; ls /proc/self/fd");
    script.counts([0, 0, 0]).exited(0);
    assert_eq!(report(&app)["commands"][0]["program"], "sleep");
}

#[test]
fn ignored_signals_stay_ignored_in_commands_and_in_steps() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("autocache.toml", "[[step]]\nprogram = 'grep'\n");
    app.write(
        "Makefile",
        "all:\n\t@grep ^Sig[IB] /proc/self/status\n\t@sed -n /^Sig[IB]/p /proc/self/status\n",
    );
    for signals in ["PIPE,HUP", "CHLD,URG,XFSZ"] {
        for command in [
            "make",
            "grep ^Sig[IB] /proc/self/status",
            "sed -n /^Sig[IB]/p /proc/self/status",
        ] {
            let [bare, cached] = ["", "autocache"]
                .map(|front| app.sh(&format!("env --ignore-signal={signals} {front} {command}")));
            assert_eq!(cached, bare, "{signals} {command}");
        }
    }
}
