//! Real builds under make and ninja.

use xtask::lua;

use crate::harness::{Counts, Folder, World, assert_holds};

#[test]
fn a_second_checkout_builds_lua_from_the_cache() {
    let world = World::new();
    let [first, second] = ["lua", "elsewhere/another lua"].map(|name| world.top().folder(name));
    let steps = lua::checkout(&first.path("")).unwrap();
    lua::checkout(&second.path("")).unwrap();
    world.top().write_script(
        "bin/counted-cc",
        &format!("{}; exec cc \"$@\"", world.count_run()),
    );
    let make = |checkout: &Folder| {
        let make = checkout
            .call("make")
            .words("-j2 AUTOCACHE=autocache CC=counted-cc CFLAGS=-O0");
        assert_eq!(make.succeeds().err(), "");
        (world.runs(), world.counts())
    };
    let script_output = || {
        second
            .call(second.path(lua::PROGRAM))
            .arg(lua::SCRIPT)
            .succeeds()
            .out()
    };

    assert_eq!(make(&first), (steps, Counts::of(0, steps, 0)));
    assert_eq!(make(&second), (steps, Counts::of(steps, steps, 0)));
    second.tree().assert_same_as(&first.tree());
    assert_eq!(script_output(), lua::SCRIPT_OUTPUT);
    assert_eq!(make(&second), (steps, Counts::of(steps, steps, 0)));
    assert!(world.stat("time_saved_ms") > 0);

    // A comment recompiles one file to the same object, so the link still hits.
    second.sh("echo '/* a remark */' >>src/main.c");
    assert_eq!(
        make(&second),
        (steps + 1, Counts::of(steps + 1, steps + 1, 0))
    );
    assert_holds(&second.autocache("explain").succeeds().out(), "src/main.c");
    second.sh(r#"sed -i 's/luaL_openlibs(state);/& puts("edited");/' src/main.c"#);
    assert_eq!(
        make(&second),
        (steps + 3, Counts::of(steps + 1, steps + 3, 0))
    );
    assert_eq!(script_output(), format!("edited\n{}", lua::SCRIPT_OUTPUT));
}

#[test]
fn going_back_to_an_earlier_version_relinks_and_then_the_build_is_idle() {
    for (tool, link) in [
        ("make", "auto"),
        ("ninja", "auto"),
        ("make", "hard"),
        ("ninja", "hard"),
    ] {
        println!("{tool} with --link {link}");
        let world = World::new();
        let app = world.checkout("app");
        let compile =
            format!("autocache run --link {link} --in source --out object -- cp source object");
        let relink = format!("{}; cat object >program", world.count_run());
        app.write(
            "Makefile",
            format!("program: object\n\t{relink}\nobject: source\n\t{compile}\n"),
        );
        app.write(
            "build.ninja",
            format!(
                "rule compile\n command = {compile}\nrule link\n command = {relink}\n\
                 build object: compile source\nbuild program: link object\n"
            ),
        );
        // Waits for the file system's clock to pass everything built so far.
        let tick = "touch ../then; until touch ../now; [ ../now -nt ../then ]; do :; done";
        for version in ["1", "2", "1"] {
            app.sh(&format!("{tick}; printf {version} >source; {tick}; {tool}"));
            assert_eq!(app.read("program"), version);
        }
        app.sh(tool);
        assert_eq!((world.runs(), world.counts()), (3, Counts::of(1, 2, 0)));
    }
}
