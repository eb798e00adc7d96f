//! What a traced step writes, renames and deletes.

use super::Watched;
use crate::harness::{Outcome, World, assert_holds};

#[test]
fn files_folders_links_and_modes_come_back() {
    let world = World::new();
    let app = world.checkout("app");
    let script = "mkdir -p out/empty out/sub; echo a >out/sub/a; chmod 750 out/sub/a out/sub; ln -s sub/a out/link; : >top";
    Watched::script(&app, "", script).is_cached("out top");
}

#[test]
fn renames_and_deletions_are_repeated() {
    let world = World::new();
    let app = world.checkout("app");
    let lay_out = || {
        app.sh("rm -rf new moved; mkdir -p old/sub junk/sub; echo 1 >old/sub/a; echo 2 >file; echo 3 >junk/sub/b");
        // A rename keeps the time, so that is an input.
        app.sh("touch -d 2001-01-01 file old old/sub")
    };
    let step = Watched::script(
        &app,
        "--name tidy",
        "mv old new; mv file moved; rm -r junk; echo 4 >>new/sub/a",
    );
    lay_out();
    step.miss();
    lay_out();
    step.hit();
    assert_holds(
        &app.autocache("inspect tidy").succeeds().out(),
        "junk/sub/b",
    );
    for edit in [
        "echo 5 >old/sub/a",
        "echo 5 >file",
        "touch junk/sub/precious",
        "touch old/more",
    ] {
        lay_out();
        app.sh(edit);
        step.miss();
    }
}

#[test]
fn a_folder_that_is_built_aside_and_moved_into_place_is_one_output() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let step = Watched::script(
        &app,
        "",
        "t=$(mktemp -d -p .); mkdir $t/sub; cp in $t/sub; rm -rf out; mv $t out; cat out/sub/in",
    );
    step.misses_twice("out");
    step.hit();
    assert!(app.has("out/sub/in"));
    app.write("out/stray", "");
    step.miss();
    assert!(!app.has("out/stray"));
}

#[test]
fn editing_in_place_depends_on_what_was_there() {
    for script in [
        "sed -i s/1/11/ log",
        "truncate -s +1 log",
        "sort -o log log; echo 0 >>log",
    ] {
        let world = World::new();
        let app = world.checkout("app");
        let step = Watched::script(&app, "", script);
        app.write("log", "1\n");
        step.miss();
        step.miss();
        app.write("log", "1\n");
        step.hit();
        step.hit();
    }
}

#[test]
fn a_file_that_others_append_to_is_never_replaced() {
    for options in ["", "--out log"] {
        let world = World::new();
        let app = world.checkout("app");
        for _ in 0..2 {
            app.sh(&format!("rm -f log; {{ echo before; autocache run {options} -- sh -c 'echo step >>log'; echo after; }} >>log"));
            assert_eq!(app.read("log"), "before\nstep\nafter\n");
        }
    }
    let world = World::new();
    let app = world.checkout("app");
    Watched::script(&app, "", "echo step >>log").bypass_because("appends to `log`");
    Watched::script(&app, "", "echo a >own; echo b >>own").is_cached("own");
}

#[test]
fn writing_over_a_file_ignores_its_bytes_but_not_its_mode_or_kind() {
    let world = World::new();
    let app = world.checkout("app");
    let step = Watched::script(&app, "", "echo new >out");
    step.miss();
    app.write("out", "edited");
    step.hit();
    app.sh("chmod 600 out");
    step.miss_because("mode of `out`");
    app.remove("out");
    step.hit();
    app.sh("rm out; echo old >target; ln -s target out");
    step.miss_because("`out`");
    assert_eq!(app.read("target"), "new\n");
}

#[test]
fn a_temporary_file_is_no_output_but_a_file_of_its_name_is_not_passed_over() {
    let world = World::new();
    let app = world.checkout("app");
    let step = Watched::script(
        &app,
        "",
        "t=$(mktemp); echo a >$t; cat $t >scratch; cat scratch; rm $t scratch",
    );
    step.misses_twice("");
    step.hit();
    app.write("scratch", "someone's");
    step.miss();
    assert!(!app.has("scratch"));
}

#[test]
fn a_missing_parent_fails_as_it_would_without_the_cache() {
    let world = World::new();
    let app = world.checkout("app");
    app.folder("build");
    let step = Watched::script(&app, "", "echo a >build/out");
    step.is_cached("build/out");
    app.remove("build");
    step.bypass_because("failed").exited(2);
}

#[test]
fn a_file_outside_the_root_has_to_be_declared() {
    let world = World::new();
    let app = world.checkout("scene/app");
    Watched::script(&app, "", "echo a >../beside").bypass_because("outside the checkout");
    Watched::script(&app, "--out ../beside", "echo a >../beside").is_cached("../beside");
    Watched::script(
        &app,
        "--out ../made/deep",
        "mkdir -p ../made/deep; echo a >../made/deep/a",
    )
    .is_cached("../made");
    Watched::script(&app, "--out never", "echo a >other").bypass_because("never");
}

#[test]
fn a_hard_link_is_not_turned_into_a_copy() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    Watched::run(&app, "", "ln in twin").bypass_because("hard link");
}

#[test]
fn random_scripts_on_random_trees_match_the_bare_shell() {
    const PATHS: [&str; 7] = ["a", "b", "d", "d/a", "d/e", "l", "l/a"];
    const COMMANDS: [&str; 15] = [
        "cat 1",
        "echo x >1",
        "echo y >>1",
        "cat 1 >2",
        "cp 1 2",
        "mv 1 2",
        "rm -f 1",
        "rm -r 1",
        "mkdir -p 1",
        "rmdir 1",
        "ln -sfn 1 l",
        "chmod 700 1",
        "ls 1",
        "[ -f 1 ] && echo file",
        "[ -s 1 ] && cp -a 1 2",
    ];
    let mut hits = 0;
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = |length| {
            let command = |_| {
                let [one, two] = [(); 2].map(|()| random.choice(PATHS).unwrap());
                random
                    .choice(COMMANDS)
                    .unwrap()
                    .replace('1', one)
                    .replace('2', two)
            };
            format!(
                "exec 2>&1; {}; true",
                (0..length).map(command).collect::<Vec<_>>().join("; ")
            )
        };
        let world = World::new();
        let app = world.checkout("app");
        let step = Watched::run(&app, "", "sh -c").arg(script(4));
        for _ in 0..10 {
            let change = script(1);
            println!("seed {seed}: {change}");
            app.sh("rm -rf a b d l; mkdir d; echo 1 >a; echo 2 >d/a; ln -s d l");
            app.call("sh").arg("-c").arg(change).succeeds();
            hits += usize::from(step.outcome() == Outcome::Hit);
        }
    }
    assert!(hits > 20, "only {hits} hits");
}

#[test]
fn a_folder_whose_file_is_replaced_gets_its_mode_and_time_and_nothing_more() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    let script = "echo new >d/a; touch -d @1000 d; chmod 555 d";
    let step = Watched::script(&app, "", script).without_oracle();
    let reset = "mkdir -p d; chmod 755 d; echo old >d/a";
    app.sh(reset);
    step.miss();
    app.sh(reset);
    step.hit();
    app.sh(r#"test "$(ls -A d) $(cat d/a) $(stat -c '%a %Y' d)" = 'a new 555 1000'"#);
}
