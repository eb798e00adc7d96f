//! Remotes, and results that another system put on one.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::library::generate;
use crate::machine::Machine;
use crate::mock::Mock;
use crate::plugins::{NO_ROOM_TO_RUN, probe};

fn using(remote: &str) -> Machine {
    let mut machine = Machine::new();
    machine.variables.push(("AUTO_CACHE_REMOTE", remote.into()));
    machine
}

fn url_of(folder: &Path) -> String {
    let path = folder.display().to_string().replace('\\', "/");
    format!("file:///{}", path.trim_start_matches('/'))
}

#[test]
fn a_signed_and_encrypted_entry_travels_over_http_and_through_a_folder() {
    let (server, keys) = (Mock::start(), Machine::new());
    let public = keys.autocache("keygen signing");
    keys.autocache("keygen --encryption secret");
    for remote in [server.url.clone(), url_of(&keys.outside("remote"))] {
        let [ci, laptop] = [(); 2].map(|()| {
            let mut machine = using(&remote);
            machine.variables.extend([
                ("AUTO_CACHE_SIGNING_KEY", keys.read("signing").into()),
                ("AUTO_CACHE_TRUSTED_KEYS", public.trim().into()),
                ("AUTO_CACHE_ENCRYPTION_KEY", keys.read("secret").into()),
            ]);
            machine.write("in", "one".repeat(100_000));
            machine
        });
        let options = "--strict-env --relocatable --in in --out out";
        ci.miss(ci.step(options, &["copy|in|out"]));
        ci.autocache("push");
        laptop.hit(laptop.step(options, &["copy|in|out"]));
        assert!(laptop.read("out") == laptop.read("in"));
    }
}

/// `cargo xtask systems` runs this on Linux and then on Windows, with one folder. Whichever finds it empty fills it.
#[test]
fn another_systems_results_serve_plugins_and_the_library() {
    let own = Machine::new();
    let folder = env::var_os("AUTOCACHE_TEST_REMOTE").map_or(own.outside("remote"), PathBuf::from);
    let machine = || {
        let machine = using(&url_of(&folder));
        machine.write("src/word", "one");
        machine
    };
    let orders = ["ls src", "time src/word", "copy src/word out/word"];
    if fs::read_dir(&folder).map_or(0, Iterator::count) == 0 {
        let first = machine();
        first.miss(generate(&first));
        first.miss(probe(&first, "--out out", &orders));
        first.miss(probe(
            &first,
            "--out out",
            &["write out/a small", "write out/A capital"],
        ));
        first.autocache("push");
    }
    let second = machine();
    assert_eq!(second.hit(generate(&second)), "ONE");
    second.hit(probe(&second, NO_ROOM_TO_RUN, &orders));
    assert_eq!(second.read("out/word"), "one");

    // Where `a` and `A` are one file, neither a hit nor a run can make both.
    let mut twins = probe(
        &second,
        "--out out",
        &["write out/a small", "write out/A capital"],
    );
    let twins = twins.output().unwrap();
    if second.path("OUT").exists() {
        assert!(
            String::from_utf8_lossy(&twins.stderr).contains("differs only in case"),
            "{twins:?}"
        );
        assert!(!twins.status.success() && !second.path("out/a").exists());
    } else {
        assert_eq!(
            [second.read("out/a"), second.read("out/A")],
            ["small", "capital"]
        );
    }
}
