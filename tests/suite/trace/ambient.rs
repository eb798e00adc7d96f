//! `HOME` and `PATH` under `--strict-env`, which leaves them out of the key.

use super::Watched;
use crate::harness::World;

const STRICT: &str = "--strict-env --relocatable";

#[test]
fn a_hit_needs_path_to_lead_to_the_same_programs() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one\n");
    world.top().write_script("own/cat", "echo mine");
    world.top().write_script("other/unused", ":");
    let with = |folder: &str| {
        let path = [folder, "bin"].map(|name| world.path(name).display().to_string());
        let path = format!("{}:/usr/bin:/bin", path.join(":"));
        Watched::script(&app, STRICT, "cat in").env("PATH", path)
    };
    with("missing").miss();
    with("other").hit();
    let shadowed = with("own").miss_because("finds a different `cat`");
    assert_eq!(shadowed.out(), "mine\n");
    assert_eq!(with("other").hit().out(), "one\n");
}

#[test]
fn a_hit_needs_another_home_to_lack_what_the_first_lacked() {
    let world = World::new();
    let app = world.checkout("app");
    world.top().write("full/.rc", "mine");
    world.top().write("fuller/.rc", "yours");
    let with = |home: &str| {
        let script = r#"if [ -f "$HOME/.rc" ]; then cat "$HOME/.rc"; fi"#;
        let home = world.top().folder(home).path("").display().to_string();
        Watched::script(&app, STRICT, script).env("HOME", home)
    };
    with("empty").miss();
    with("emptier").hit();
    assert_eq!(with("full").miss_because("~/.rc").out(), "mine");
    assert_eq!(with("fuller").miss_because("~/.rc").out(), "yours");
}

#[test]
fn a_checkout_beneath_home_is_shared_with_one_beneath_another() {
    let world = World::new();
    let step = |home: &str| {
        let app = world.checkout(&format!("{home}/app"));
        app.write("in", "one");
        let home = world.path(home).display().to_string();
        Watched::script(&app, STRICT, r#"cat "$PWD/in""#).env("HOME", home)
    };
    step("first").miss();
    step("second").hit();
}
