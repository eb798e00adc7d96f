//! A change of the trusted keys applies to the results that are in the store already.

use super::mock::Mock;
use super::signatures::signer;
use super::{built, copy, machine, pull, push, step};
use crate::harness::{World, assert_holds};

const KEYS: &str = "AUTO_CACHE_TRUSTED_KEYS";

fn publish(world: &World) {
    copy(world, "text").miss();
    world.checkout("app").autocache("put note in").succeeds();
    push(world);
}

fn laptop(remote: &Mock) -> World {
    machine(&remote.url).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
}

#[test]
fn setting_or_withdrawing_a_key_needs_no_clear_and_no_remote() {
    for (is_signed, cause) in [(false, "no valid signature"), (true, "not a trusted one")] {
        let remote = Mock::start();
        let ((ci, key), (_, other)) = (signer(&remote), signer(&remote));
        publish(&if is_signed { ci } else { machine(&remote.url) });
        let world = laptop(&remote);
        assert_eq!(pull(&world)["entries"], 2);
        copy(&world, "own").miss();
        let world = world.with_env("AUTO_CACHE_REMOTE", "");
        if is_signed {
            copy(&world, "text").env(KEYS, &key).hit();
        }
        let world = world.with_env(KEYS, other);
        assert_holds(&world.autocache("get note got").exits(1).err(), cause);
        copy(&world, "text").miss_because(cause);
        copy(&world, "own").hit();
        world.autocache("verify").succeeds();
    }
}

#[test]
fn a_pull_replaces_an_untrusted_result_with_a_trusted_one() {
    let remote = Mock::start();
    publish(&machine(&remote.url));
    let (world, (ci, key)) = (laptop(&remote), signer(&remote));
    pull(&world);
    publish(&ci.with_env(KEYS, &key));
    let world = world.with_env(KEYS, key);
    assert_eq!(pull(&world)["entries"], 2);
    copy(&world.with_env("AUTO_CACHE_REMOTE", ""), "text").hit();
}

#[test]
fn what_only_a_signature_allowed_stops_hitting_when_no_key_is_trusted() {
    let remote = Mock::start();
    let (ci, key) = signer(&remote);
    let run = |world: &World, keys: Option<&str>| {
        let app = world.checkout("app");
        app.write("in", "text");
        app.sh("rm -f out");
        let call = app.autocache("run --strict-env --relocatable -- cp in out");
        let call = call.env("PATH", format!("{}:/usr/bin", built("").display()));
        keys.into_iter()
            .fold(call, |call, keys| call.env(KEYS, keys))
            .succeeds();
        world.counts().misses
    };
    run(&ci, None);
    push(&ci);
    let world = laptop(&remote);
    assert_eq!([run(&world, Some(&key)), run(&world, None)], [0, 1]);
}

#[test]
fn a_step_is_no_more_trusted_than_the_results_that_it_restored() {
    let inner = "autocache cc /usr/bin/gcc -c a.c";
    for options in ["--in a.c --out a.o", ""] {
        let remote = Mock::start();
        let stranger = machine(&remote.url);
        stranger.checkout("app").write("a.c", "int a;");
        stranger.checkout("app").sh(inner);
        push(&stranger);

        let (ci, key) = signer(&remote);
        let app = ci.checkout("app");
        app.write("a.c", "int a;");
        let outer = format!("rm -f a.o; autocache run {options} -- {inner}");
        app.sh(&outer);
        assert_eq!((ci.counts().hits, ci.counts().misses), (1, 1));
        assert_eq!(push(&ci)["entries"], 0);
        app.shell(&outer).env(KEYS, &key).succeeds();
        assert_eq!((ci.counts().hits, ci.counts().misses), (1, 3));
    }
}

#[test]
fn an_unsigned_download_does_not_keep_own_results_from_being_signed() {
    let remote = Mock::start();
    publish(&machine(&remote.url));
    let (ci, key) = signer(&remote);
    let own = |world| {
        step(
            &World::checkout(world, "app"),
            "--in .git --out own",
            "echo >own",
        )
    };
    own(&ci).env("AUTO_CACHE_REMOTE", "").miss();
    copy(&ci, "text").hit();
    assert_eq!(push(&ci)["entries"], 1);
    let reader = laptop(&remote).with_env(KEYS, key);
    own(&reader).hit();
}
