//! No step sees our own secrets, and every `autocache` inside a step can still use them.

use super::encryption::new_key;
use super::mock::Mock;
use super::{machine, push};
use crate::harness::{World, assert_holds};

const TOKEN: &str = "t0ken-of-the-team";

/// A signing key, its public key, and an encryption key.
struct Keys([String; 3]);

impl Keys {
    fn new() -> Self {
        let world = World::new();
        let public = world.top().sh("autocache keygen key");
        Self([world.top().read("key"), public, new_key()].map(|key| key.trim().to_owned()))
    }

    /// Set up as the manual says, with the CI system's own name for a key left in the environment.
    fn ci(&self, remote: &Mock) -> World {
        machine(&remote.url)
            .with_env("AUTO_CACHE_SIGNING_KEY", &self.0[0])
            .with_env("FROM_THE_CI_SYSTEM", &self.0[0])
            .with_env("AUTO_CACHE_TRUSTED_KEYS", &self.0[1])
            .with_env("AUTO_CACHE_ENCRYPTION_KEY", &self.0[2])
            .with_env("AUTO_CACHE_REMOTE_TOKEN", TOKEN)
    }
}

#[test]
fn no_way_of_running_a_program_shows_it_a_secret() {
    let (remote, keys) = (Mock::start(), Keys::new());
    let world = keys.ci(&remote);
    let app = world.checkout("app");
    app.write("Makefile", "all:\n\t@env\n");
    app.write("a.c", "int a;");
    app.sh(r"printf '#!/bin/sh\nenv\n' >mycc; chmod +x mycc");
    for words in [
        "run -- env",
        "run --env AUTO_CACHE_SIGNING_KEY --env AUTO_CACHE_* -- env",
        "run --strict-env --env AUTO_CACHE_REMOTE_TOKEN --in a.c -- env",
        "cc ./mycc -c a.c",
        "make",
        "env",
    ] {
        for enabled in ["1", "0"] {
            let call = app.autocache(words).env("AUTO_CACHE_ENABLED", enabled);
            let seen = call.succeeds().out();
            assert_holds(&seen, "PATH=");
            for secret in ["-secret:", TOKEN] {
                assert!(!seen.contains(secret), "{words}: {seen}");
            }
        }
    }
    let parent = app.sh("autocache run -- sh -c 'cat /proc/$PPID/environ'");
    assert!(parent.contains("PATH=") && !parent.contains(TOKEN));
}

#[test]
fn a_change_of_secrets_is_no_miss() {
    let (remote, world) = (Mock::start(), Keys::new());
    let world = world.ci(&remote);
    let step = super::copy(&world, "text").with("--env AUTO_CACHE_*");
    step.miss();
    step.env("AUTO_CACHE_REMOTE_TOKEN", "another").hit();
    step.env("AUTO_CACHE_SIGNING_KEY", &Keys::new().0[0]).hit();
}

#[test]
fn steps_inside_others_still_sign_encrypt_and_fetch() {
    let inner = r#"autocache run --strict-env --relocatable --in in --out out -- sh -c 'echo >>"$HOME/../runs"; cp in out'"#;
    for outer in [
        "autocache sh inner.sh",
        "autocache run --in in -- sh inner.sh",
        "AUTO_CACHE_ENABLED=0 autocache run -- env AUTO_CACHE_ENABLED=1 sh inner.sh",
        "autocache sh -c 'AUTO_CACHE_REMOTE_TOKEN=its-own autocache sh inner.sh'",
    ] {
        let (remote, keys) = (Mock::start(), Keys::new());
        for (then, runs) in [("; autocache push", 1), ("", 0)] {
            let world = keys.ci(&remote);
            let app = world.checkout("app");
            app.write("in", "text");
            app.write("inner.sh", format!("set -e; {inner}{then}"));
            app.sh(outer);
            assert_eq!(
                (app.read("out"), world.runs()),
                ("text".into(), runs),
                "{outer}"
            );
        }
    }
}

#[test]
fn a_build_and_a_traced_step_share_the_compiles_inside_them() {
    for outer in [
        "autocache make",
        "autocache run -- make CC='autocache cc gcc'",
    ] {
        let (remote, keys) = (Mock::start(), Keys::new());
        for remote_hits in [0, 1] {
            let world = keys.ci(&remote).with_env("CC", "gcc");
            let app = world.checkout("app");
            app.write("Makefile", "a.o: a.c\n\t$(CC) -c a.c\n");
            app.write("a.c", "int a;");
            app.sh(outer);
            assert_eq!(world.counts().bypasses, 0, "{}", app.reasons());
            assert_eq!(world.stat("remote_hits"), remote_hits, "{outer}");
            push(&world);
        }
    }
}

#[test]
fn a_step_that_cannot_reach_the_secrets_runs_without_the_remote() {
    let remote = Mock::start();
    let ended = machine(&remote.url).with_env("AUTO_CACHE_ENCRYPTION_KEY", new_key());
    let handle = ended.top().sh("autocache printenv AUTO_CACHE_HANDLE");
    let world = machine(&remote.url).with_env("AUTO_CACHE_HANDLE", handle.trim());
    let said = super::copy(&world, "text").may_warn().miss().err();
    assert_holds(&said, "has ended");
    world.autocache("push").exits(1);
    assert!(remote.state().requests.is_empty());
}
