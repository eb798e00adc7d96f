//! Where settings come from, and what they change.

use std::os::unix::fs::MetadataExt;

use super::copying;
use crate::harness::{Call, World, assert_holds};

const USER_FILE: &str = "home/.config/autocache/autocache.toml";

fn limit(stats: Call) -> u64 {
    stats.succeeds().json()["max_size_bytes"].as_u64().unwrap()
}

#[test]
fn sizes_are_read_in_the_usual_spellings() {
    let world = World::new();
    let stats = world.autocache("stats --json");
    assert_eq!(limit(stats.clone()), 10_000_000_000);
    for (text, bytes) in [
        ("10GB", 10_000_000_000),
        ("500 MiB", 500 << 20),
        ("2g", 2_000_000_000),
        ("1.5kB", 1500),
        ("4096", 4096),
    ] {
        assert_eq!(
            limit(stats.clone().env("AUTO_CACHE_MAX_SIZE", text)),
            bytes,
            "{text}"
        );
    }
}

#[test]
fn the_environment_wins_over_the_users_file_and_config_shows_the_result() {
    let world = World::new();
    let top = world.top();
    top.write(
        USER_FILE,
        format!("max_size = '1MB'\ndir = {:?}", world.path("chosen")),
    );
    top.write("xdg/autocache/autocache.toml", "max_size = '2MB'");
    let stats = world.autocache("stats --json");
    assert_eq!(limit(stats.clone()), 1_000_000);
    assert_eq!(
        limit(stats.clone().env("XDG_CONFIG_HOME", world.path("xdg"))),
        2_000_000
    );
    assert_eq!(limit(stats.env("AUTO_CACHE_MAX_SIZE", "3MB")), 3_000_000);
    for words in ["config", "config --json"] {
        let config = world.autocache(words);
        assert_holds(
            &config.succeeds().out(),
            world.path("store").to_str().unwrap(),
        );
        assert_holds(
            &config.without_env("AUTO_CACHE_DIR").succeeds().out(),
            "chosen",
        );
    }
}

#[test]
fn a_flag_wins_over_the_users_file() {
    let world = World::new();
    world.top().write(USER_FILE, "link = 'hard'");
    let (app, step) = copying(&world, "app");
    let step = step.without_oracle();
    step.miss();
    for (options, links) in [("", 2), ("--link copy", 1)] {
        step.with(options).restores("result.txt");
        assert_eq!(app.stat("result.txt").nlink(), links);
    }
}

#[test]
fn a_disabled_cache_runs_every_step_and_stores_nothing() {
    for (file, value) in [
        ("", Some("0")),
        ("enabled = true", Some("false")),
        ("enabled = false", None),
    ] {
        let world = World::new();
        let (app, step) = copying(&world, "app");
        step.miss();
        world.top().write(USER_FILE, file);
        let disabled = value.map_or(step.clone(), |value| step.env("AUTO_CACHE_ENABLED", value));
        assert_eq!(disabled.judged().1, 1);
        step.env("AUTO_CACHE_ENABLED", "1").hit();
        app.write("source.txt", "two\n");
        assert_eq!(disabled.judged().1, 1);
        assert_eq!(world.stat("entries"), 1);
    }
}

#[test]
fn with_the_cache_off_put_stores_nothing_and_get_finds_nothing() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("echo 1 >file; AUTO_CACHE_ENABLED=0 autocache put off file");
    assert!(!world.top().has("store"));
    app.sh("autocache put on file");
    let missed = app
        .autocache("get on got")
        .env("AUTO_CACHE_ENABLED", "0")
        .exits(1);
    assert_holds(&missed.err(), "turned off");
    assert!(!app.has("got"));
    assert_eq!((world.stat("entries"), world.counts().total()), (1, 0));
}

#[test]
fn a_step_runs_with_no_home_and_no_store_named() {
    let world = World::of_ordinary_user();
    let (app, step) = copying(&world, "app");
    step.call()
        .without_env("AUTO_CACHE_DIR")
        .env("HOME", "/dev/null")
        .succeeds();
    assert_eq!(app.read("result.txt"), "one\n");
}
