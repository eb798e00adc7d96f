//! What differs between two users' shells, and reaches a link's result only sometimes.

use super::{CLEAN, builds_nothing, write_program};
use crate::harness::{World, assert_holds};
use crate::trace::Watched;

#[test]
fn another_user_hits_each_link_and_gets_the_modes_of_a_bare_build() {
    let world = World::new();
    let [one, two] = ["one", "two"].map(|name| world.checkout(name));
    write_program(&one);
    write_program(&two);
    let build = |front| {
        format!("{front} make -s; {front} ranlib libanswer.a; {front} gcc -o whole main.c answer.c")
    };
    one.sh(&format!("umask 002; {}", build("autocache")));
    for umask in ["022", "077", "007"] {
        let user = format!(
            "umask {umask}; {CLEAN} whole; chmod = *.c; chmod +rw *.c; export HOME=/home/{umask} USER={umask} LC_ALL=C.UTF-8 PATH=/home/{umask}/bin:$PATH"
        );
        two.sh(&format!("{user}; {}", build("")));
        let bare = two.tree();
        builds_nothing(&two, &format!("{user}; {}", build("autocache")));
        two.tree().assert_same_as(&bare);
    }
}

#[test]
fn a_mode_that_a_tool_passes_on_still_counts() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.sh("make -s");
    for command in [
        "strip -o out program",
        "objcopy program out",
        "ar rcSU out.a main.o",
        "ranlib libanswer.a",
    ] {
        for (umask, mode) in [
            ("022", "755"),
            ("002", "755"),
            ("002", "775"),
            ("022", "700"),
            ("002", "644"),
            ("022", "664"),
        ] {
            let results = ["autocache", ""].map(|front| {
                app.sh(&format!(
                    "umask {umask}; rm -f out*; chmod {mode} program main.o libanswer.a; {front} {command}; stat -c '%n %a' *; cksum *"
                ))
            });
            assert_eq!(results[0], results[1], "{command} on {mode} under {umask}");
        }
    }
}

#[test]
fn a_link_depends_on_what_it_reads_of_the_environment() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.sh("make -s; mkdir bin");
    let path = format!(
        "{}:{}",
        app.path("bin").display(),
        app.sh(r#"printf %s "$PATH""#)
    );
    let link = Watched::prefixed(&app, "gcc -o program main.o libanswer.a").env("PATH", path);
    link.miss();
    link.env("UNREAD", "1").hit();
    link.env("LD_RUN_PATH", "/opt/lib")
        .miss_because("LD_RUN_PATH");

    app.write_script("bin/ld", r#"exec /usr/bin/ld "$@" $EXTRA"#);
    link.miss_because("`ld`");
    link.env("EXTRA", "-s").miss();
    assert_holds(&app.reasons(), "environment");
}

#[test]
fn configure_is_shared_between_umasks_unless_it_chooses_a_mode() {
    let world = World::new();
    for (script, is_shared) in [
        ("cp in copy; echo 1 >new; mkdir folder; chmod +x new", true),
        ("echo 1 >new; chmod 644 new", false),
        ("umask 022; echo 1 >new", false),
        ("cp /etc/passwd copy", false),
        ("stat -c %a in", false),
    ] {
        for umask in ["022", "002"] {
            let app = world.checkout(umask);
            let listing = |prefix: &str| {
                app.sh(&format!(
                    "umask {umask}; chmod =rwx .; rm -rf *; echo 'relocatable = true' >autocache.toml; echo 1 >in"
                ));
                super::write_configure(&app, script);
                app.sh(&format!("umask {umask}; cat configure >c; mv c configure; {prefix} sh ./configure; find . -mindepth 1 -printf '%p %m\\n' | sort"))
            };
            assert_eq!(listing("autocache"), listing(""), "{script}");
            let is_hit = super::report(&app)["hits"] == 1;
            assert_eq!(
                is_hit,
                is_shared && umask == "002",
                "{script}: {}",
                app.reasons()
            );
        }
    }
}
