//! What `--in` observes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{copying, scripted};
use crate::harness::{CLOCK, Counts, Gate, World, assert_holds, noise};

/// Makes each change in turn, and expects a miss that names its cause and then a hit.
fn each_change_misses(setup: &str, options: &str, script: &str, changes: &[(&str, &str)]) {
    let world = World::new();
    let app = world.checkout("app");
    app.sh(setup);
    let step = app.step(options, script);
    step.miss_because("first run");
    for (change, cause) in changes {
        println!("after: {change}");
        app.sh(change);
        step.miss_because(cause);
    }
}

#[test]
fn every_change_in_an_input_folder_misses() {
    each_change_misses(
        "mkdir -p src/deep; echo '*.log' >.gitignore; cd src
         echo 1 >notes.log; echo 2 >.hidden; echo 3 >left; echo 4 >right; echo 5 >deep/leaf",
        "--in src",
        "find src -printf '%p %y %m\n' | sort; grep -r . src | sort",
        &[
            ("echo 6 >src/notes.log", "notes.log"),
            ("echo 7 >src/.hidden", ".hidden"),
            ("echo 8 >src/deep/leaf", "leaf"),
            ("cd src; mv left t; mv right left; mv t right", "left"),
            ("mv src/right src/renamed", "renamed"),
            ("touch src/deep/added", "added"),
            ("rm src/left", "left"),
            ("mkdir src/hollow", "hollow"),
            ("rmdir src/hollow; touch src/hollow", "hollow"),
            ("chmod +x src/deep/leaf", "leaf"),
            ("chmod go-rwx src/deep/leaf", "leaf"),
        ],
    );
}

#[test]
fn swapping_two_named_inputs_misses() {
    each_change_misses(
        "echo 1 >left; echo 2 >right",
        "--in left --in right",
        "cat left right",
        &[("mv left t; mv right left; mv t right", "left")],
    );
}

#[test]
fn a_glob_is_matched_again_on_every_run() {
    each_change_misses(
        "mkdir -p src/deep; echo 1 >src/a.c; echo 2 >src/deep/b.c",
        "--in src/**/*.c",
        "find src -name '*.c' | sort | xargs grep -H .",
        &[
            ("echo 3 >src/deep/b.c", "b.c"),
            ("echo 4 >src/added.c", "added.c"),
            ("echo 5 >src/.dotted.c", ".dotted.c"),
            ("mkdir src/new; echo 6 >src/new/d.c", "d.c"),
            ("mv src/a.c src/renamed.c", "renamed.c"),
            ("rm src/added.c", "added.c"),
        ],
    );
}

#[test]
fn a_link_is_observed_and_so_is_what_it_leads_to() {
    for options in ["--in src/alias", "--in src", "--in src/*"] {
        each_change_misses(
            "mkdir src real; echo 1 >real/a; echo 2 >real/b; echo 4 >real/c
             ln -s a real/hop; ln -s ../real/hop src/alias",
            options,
            "readlink src/alias || true; cat src/alias",
            &[
                ("echo 2 >real/a", "alias"),
                ("ln -sf ../real/b src/alias", "alias"),
                ("rm real/b; ln -s c real/b", "alias"),
                ("rm src/alias; echo 4 >src/alias", "alias"),
            ],
        );
    }
}

#[test]
fn links_to_folders_are_followed_and_loops_and_dangling_links_are_survived() {
    each_change_misses(
        "mkdir src lib; echo 1 >lib/shared; ln -s ../lib src/lib
         ln -s . src/circle; ln -s knot src/knot; ln -s ../later src/dangling",
        "--in src",
        "cat src/lib/*; cat src/dangling || true",
        &[
            ("echo 2 >lib/shared", "shared"),
            ("echo 3 >lib/added", "added"),
            ("echo 4 >later", "dangling"),
        ],
    );
}

#[test]
fn what_is_not_an_input_does_not_miss() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir -p src/deep; echo 1 >src/a.c; echo 2 >src/b.c");
    let script = "cat src/*.c";
    app.step("--in src/*.c", script).miss();
    for change in [
        "touch src/a.c",
        "touch -d 2001-01-01 src/a.c",
        "cp src/a.c t; mv t src/a.c",
        "echo 3 >src/notes.txt",
        "echo 3 >src/deep/beyond-the-glob.c",
    ] {
        app.sh(change);
        app.step("--in src/*.c", script).hit();
    }
}

#[test]
fn the_order_and_spelling_of_inputs_do_not_matter() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("echo 1 >a; echo 2 >b");
    app.step("--in a --in b", "cat a b").miss();
    for options in ["--in b --in a", "--in ./a --in b --in a"] {
        app.step(options, "cat a b").hit();
    }
    app.step("--in b", "cat a b")
        .option("--in", app.path("a"))
        .hit();
}

#[test]
fn an_input_folder_leaves_out_git_the_store_and_outputs() {
    let world = World::new();
    let store = world.path("app/cache");
    let world = world.with_env("AUTO_CACHE_DIR", store);
    let app = world.checkout("app");
    app.write("source.txt", "one");
    let script = "mkdir -p dist; cp source.txt dist/; cp source.txt copy.txt";
    let step = app
        .step("--in . --out dist --out copy.txt", script)
        .without_oracle();
    step.miss();
    app.write(".git/HEAD", "moved");
    step.hit();
    step.restores("dist");
    step.restores("copy.txt");
    assert_eq!(app.read("dist/source.txt"), "one");
    app.write("source.txt", "two");
    step.miss_because("source.txt");
}

#[test]
fn an_input_outside_the_root_is_observed() {
    let world = World::new();
    let (_, step) = scripted(&world, "--in ../sdk", "cat ../sdk/header.h");
    world.top().write("sdk/header.h", "1");
    step.miss();
    world.top().write("sdk/header.h", "2");
    step.miss_because("header.h");
}

#[test]
fn a_change_that_keeps_size_and_mtime_misses() {
    let changes = [
        "tar xf ../new.tar",
        "tar xf ../new.tar --overwrite",
        "cp -p ../new/source.txt .",
        "echo two >source.txt; touch -r ../new/source.txt source.txt",
    ];
    let world = World::new();
    world.top().sh("mkdir new; cd new; echo two >source.txt
         touch -d 2001-01-01 source.txt; tar cf ../new.tar source.txt");
    let cases = ["a", "b", "c", "d"].map(|name| copying(&world, name));
    for (app, _) in &cases {
        app.sh("touch -d 2001-01-01 source.txt");
    }
    for ((app, step), change) in cases.iter().zip(changes) {
        let step = step.env(CLOCK, "1");
        step.miss();
        step.hit();
        app.sh(change);
        step.miss_because("source.txt");
    }
}

#[test]
fn rewrites_at_equal_size_in_quick_succession_give_current_bytes() {
    let world = World::new();
    world
        .checkout("app")
        .sh("for n in $(seq 10 29) $(seq 10 29); do
            echo $n >source.txt
            autocache run --in source.txt --out result.txt -- cp source.txt result.txt
            read got <result.txt; [ $got = $n ]
        done");
    assert_eq!(world.counts(), Counts::of(20, 20, 0));
}

#[test]
fn an_input_that_moves_during_the_run_stores_nothing() {
    // What happens before the step reads, before it ends, and after it has ended.
    for (before, during, after, cause) in [
        ("echo 2 >src/file", "", "echo 1 >src/file", "file"),
        (
            "echo 2 >src/file",
            "echo 1 >src/file; touch -d 2001-01-01 src/file",
            "",
            "file",
        ),
        (
            "mv src/file kept; echo 2 >src/file",
            "mv kept src/file",
            "",
            "file",
        ),
        ("echo 2 >src/added", "", "rm src/added", "src"),
        ("rm src/file", "", "echo 1 >src/file", "file"),
        (
            "ln -sf file src/alias",
            "ln -sf other src/alias",
            "",
            "alias",
        ),
    ] {
        println!("{before} / {during} / {after}");
        let world = World::new();
        let app = world.checkout("app");
        app.sh(
            "mkdir src; cd src; echo 1 >file; echo 0 >other; ln -s other alias
             touch -d 2001-01-01 file",
        );
        let [start, end] = ["start", "end"].map(|name| Gate::closed(&world, name));
        let step = app.step(
            "--in src --out all",
            &format!("{start}; cat src/* >all; {end}"),
        );
        let running = step.spawn();
        for (gate, change) in [(start, before), (end, during)] {
            gate.await_arrivals(1);
            app.sh(change);
            gate.open();
        }
        running.wait().exited(0);
        app.sh(after);
        assert_eq!(world.counts(), Counts::of(0, 0, 1));
        assert_eq!(world.stat("entries"), 0);
        assert_holds(&app.reasons(), cause);
        step.miss();
        step.restores("all");
    }
}

#[test]
fn a_folder_whose_stat_moves_but_whose_names_do_not_is_stored() {
    let world = World::new();
    let script = "cp source.txt scratch; mv scratch result.txt";
    let (_, step) = scripted(&world, "--in . --out result.txt", script);
    step.miss();
    step.restores("result.txt");
}

#[test]
fn an_input_at_or_beneath_an_output_stays_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("gen/schema", "1");
    let step = app.step("--in gen/schema --out gen", "cp gen/schema gen/code");
    step.miss();
    step.restores("gen/code");
    app.write("gen/schema", "2");
    step.miss_because("schema");

    for options in [
        "--in gen/schema --out gen",
        "--in gen/schema --out gen/schema",
        "--in gen --out gen",
    ] {
        let in_place = app.step(options, "echo more >>gen/schema");
        for _ in 0..2 {
            app.write("gen/schema", "1");
            in_place.bypass_because("schema");
        }
    }
}

#[test]
fn names_are_bytes() {
    let names: [&[u8]; 6] = [
        b"a b",
        b"line\nbreak",
        b"\xff\xfe",
        "größe-文".as_bytes(),
        b"[id].js",
        b"back\\slash",
    ];
    let world = World::new();
    let app = world.checkout("app");
    app.folder("out");
    for name in names.map(OsStr::from_bytes) {
        let (input, output) = (app.folder("src").path(name), app.path("out").join(name));
        let step = app.step("", r#"cp "src/$0" "out/$0""#).arg(name);
        let step = step.option("--in", &input).option("--out", output);
        for bytes in ["1", "2"] {
            app.write(&input, bytes);
            step.miss();
        }
        app.write(&input, "1");
        step.hit();
    }
    let whole = app.step("--in src --out copy", "cp -r src copy");
    whole.miss();
    whole.restores("copy");
}

#[test]
fn one_byte_in_a_large_file_or_a_large_tree_misses() {
    let world = World::new();
    let app = world.checkout("app");
    let mut large = noise("large", 9 << 20);
    app.write("src/large", &large);
    for n in 0..1500 {
        app.write(format!("src/{}/file-{n}", n % 30), n.to_string());
    }
    let step = app.step("--in src", "true").without_oracle();
    step.miss_because("first run");
    large[7 << 20] ^= 1;
    app.write("src/large", &large);
    step.miss_because("large");
    app.write("src/7/file-997", "998");
    step.miss_because("file-997");
}

#[test]
fn an_input_that_cannot_be_read_runs_uncached() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    app.sh("mkdir src; echo 1 >src/open; echo 2 >src/closed");
    let step = app.step("--in src", "cat src/open").without_oracle();
    step.miss();
    app.sh("chmod 0 src/closed");
    assert_eq!(step.bypass_because("closed").exited(0).out(), "1\n");
}

#[test]
fn a_fifo_as_input_is_left_to_the_step() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkfifo feed");
    for text in ["one", "two"] {
        let script = format!("printf {text} >feed & autocache run --in feed -- cat feed");
        assert_eq!(app.sh(&script), text);
    }
    assert_eq!(world.counts(), Counts::of(0, 0, 2));
    assert_holds(&app.reasons(), "feed");
}

#[test]
fn every_kind_of_change_among_many_inputs_is_a_miss() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir -p src/empty; for n in $(seq 250); do echo $n >src/$n; done; echo 1 >behind; ln -s ../behind src/link");
    let step = app.step("--in src", "ls -R src; cat src/7 src/link");
    step.miss();
    for (change, cause) in [
        (
            "cp -p src/7 time; echo 8 >src/7; touch -r time src/7",
            "src/7",
        ),
        ("touch src/empty/new", "src/empty/new"),
        ("mv src/9 src/nine", "src/nine"),
        ("echo 2 >behind", "src/link"),
    ] {
        // The first hit on files that are old enough writes the summary, and the second stands on it.
        step.env(CLOCK, "1").hit();
        step.env(CLOCK, "1").hit();
        app.sh(change);
        step.miss_because(cause);
    }
    assert_ne!(world.store().sh("find steps -name '*.summary'"), "");
}
