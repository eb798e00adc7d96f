//! Tools that decide by modification times, or set them.

use std::os::unix::fs::MetadataExt;

use super::Watched;
use crate::harness::{Folder, Outcome, World, assert_holds};

fn time_of(folder: &Folder, name: &str) -> (i64, i64) {
    let stat = folder.stat(name);
    (stat.mtime(), stat.mtime_nsec())
}

#[test]
fn make_follows_an_edit_and_its_undoing() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "Makefile",
        "stamp: in\n\tmkdir -p gen; cp in gen/out; touch $@\n",
    );
    let step = Watched::run(&app, "", "make");
    for version in ["one", "two", "one"] {
        app.sh(&format!(
            "touch -c -d 2001-01-01 stamp; printf {version} >in; touch -d '1 second ago' in"
        ));
        step.miss();
        assert_eq!(app.read("gen/out"), version);
        assert_holds(&step.miss().out(), "up to date");
        step.hit();
    }
}

#[test]
fn a_dry_run_of_make_does_not_stand_for_a_real_one() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("Makefile", "all:\n\tautocache run -- $(MAKE) -s -C sub\n");
    app.write("sub/Makefile", "out: in\n\tcp in out\n");
    app.write("sub/in", "1");
    app.sh("make -n; make");
    assert!(app.has("sub/out"));
}

#[test]
fn a_time_that_is_compared_or_printed_is_an_input() {
    for script in [
        "if [ a -nt b ]; then echo newer; fi",
        "find . -name a -newer b",
        "stat -c %Y a",
        "date -r a +%s",
        "tar -cf - a | cksum",
        "gzip <a | cksum",
        "python3 -Ic 'import os; print(os.path.getmtime(\"a\"))'",
        "python3 -Ic 'import os; print(os.stat(\"a\")[8])'",
        "perl -e 'print((stat \"a\")[9])'",
        "perl -e '@s = stat \"a\"; print $s[9]'",
        "perl -MIO::Compress::Gzip=gzip -e 'gzip \"a\" => \"-\"' | cksum",
        "echo '[ a -nt b ] || echo older' | sh",
        "dir -l a",
    ] {
        println!("{script}");
        let world = World::new();
        let app = world.checkout("app");
        app.sh("echo 1 | tee a >b; touch -d 2001-01-01 a; touch -d 2002-01-01 b");
        let step = Watched::script(&app, "", script);
        step.is_cached("");
        app.sh("touch -d 2003-01-01 a");
        step.miss_because("modification time of `a`");
    }
}

#[test]
fn a_script_outside_the_root_or_a_source_may_ask_for_a_time() {
    for script in [
        "python3 -I ../tools/show.py",
        "gcc -E -P -xc a",
        "clang -E -P -xc a",
        "touch -r a -d '+1 day' b; date -r b; rm b",
    ] {
        println!("{script}");
        let world = World::new();
        let (app, tools) = (world.checkout("app"), world.checkout("tools"));
        tools.write("show.py", "import os; print(os.path.getmtime('a'))");
        app.sh("echo __TIMESTAMP__ >a; touch -d 2001-01-01 a");
        let step = Watched::script(&app, "", script);
        // A compiler that expands this macro may have expanded those of the clock too.
        if script.contains("-xc") {
            step.misses_twice("");
        } else {
            step.miss();
        }
        step.hit();
        app.sh("touch -d 2003-01-01 a");
        step.miss();
        assert_holds(&app.reasons(), "modification time of `a`");
    }
}

#[test]
fn a_folder_that_the_step_touches_is_touched_by_a_hit() {
    for options in ["", "--in a --out d"] {
        let world = World::new();
        let app = world.checkout("app");
        let script = "touch d/now; touch -d @1000 d/dated";
        let step = Watched::script(&app, options, script).without_oracle();
        let reset = "mkdir -p d/now d/dated; touch -d 2001-01-01 d/*; echo 1 >a";
        app.sh(reset);
        step.miss();
        app.sh(reset);
        step.hit();
        assert!(time_of(&app, "d/now") >= time_of(&app, "a"));
        assert_eq!(time_of(&app, "d/dated"), (1000, 0));
    }
}

#[test]
fn other_tools_do_not_depend_on_times() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a", "1");
    let step = Watched::script(
        &app,
        "",
        "cp a b; stat -c %s a; gzip -n <a >c; [ -s a ]; gcc -E -xc a; perl -Mstrict -Mwarnings -MPOSIX -MGetopt::Long -pe 1 a; python3 -Ic 'import json, shutil; open(\"a\")'",
    );
    step.is_cached("b c");
    app.sh("touch -d 2003-01-01 a; rm b c");
    step.hit();
}

#[test]
fn a_time_that_is_set_or_copied_comes_back() {
    for options in ["", "--in a --out copy --out dated --out like"] {
        let world = World::new();
        let app = world.checkout("app");
        app.sh("echo 1 >a; touch -d 2001-01-01 a");
        let script =
            "cp -p a copy; echo 2 | tee dated >like; touch -d @1000 dated; touch -r a like";
        let step = Watched::script(&app, options, script);
        for _ in 0..2 {
            step.is_cached("copy dated like");
            assert_eq!(time_of(&app, "dated"), (1000, 0));
            assert_eq!(
                [time_of(&app, "copy"), time_of(&app, "like")],
                [time_of(&app, "a"); 2]
            );
            app.sh("touch -d 2002-01-01 a; rm copy dated like");
        }
    }
}

#[test]
fn outputs_come_back_in_the_order_of_their_times() {
    for options in ["", "--in a --out z --out m --out b"] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("a", "1");
        let script = "cp a z; sleep 0.02; mkdir b; cp a b/in; sleep 0.02; cp a m";
        Watched::script(&app, options, script).is_cached("z m b");
        let times = ["a", "z", "b/in", "m"].map(|name| time_of(&app, name));
        assert!(times.is_sorted_by(|one, next| one < next), "{times:?}");
        app.sh("touch later");
        assert!(time_of(&app, "later") >= times[3]);
    }
}

#[test]
fn a_large_file_that_is_only_looked_at_is_not_read() {
    let world = World::new();
    let app = world.checkout("app");
    // Hashing this would take many minutes.
    app.sh("truncate -s 2T big");
    let step = Watched::script(&app, "", "test -s big").without_oracle();
    step.is_cached("");
    app.sh("truncate -s 0 big");
    assert_eq!(step.outcome(), Outcome::Bypass);
}
