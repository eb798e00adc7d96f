//! A setting for trust or encryption that is empty or mistyped never gives less protection, and never fails a step.

use super::mock::Mock;
use super::{copy, machine, push};
use crate::harness::assert_holds;

#[test]
fn empty_keys_or_an_unknown_variable_keep_the_remote_and_its_results_out() {
    let remote = Mock::start();
    let stranger = machine(&remote.url);
    copy(&stranger, "text").miss();
    push(&stranger);
    let nearest = "the nearest is AUTO_CACHE_TRUSTED_KEYS";
    for (name, value, cause) in [
        ("AUTO_CACHE_TRUSTED_KEYS", "", "empty"),
        ("AUTO_CACHE_TRUSTED_KEYS", " \n", "empty"),
        ("AUTO_CACHE_TRUSTED_KEY", "x", nearest),
        ("AUTO_CACHE_TRUSTED_KEYS_FILE", "x", nearest),
        ("AUTOCACHE_TRUSTED_KEYS", "x", nearest),
        ("auto_cache_trusted_keys", "x", nearest),
        ("AUTO_CACHE_ENCRYPT_KEY", "", "AUTO_CACHE_ENCRYPTION_KEY"),
    ] {
        let world = machine(&remote.url);
        copy(&world, "text").hit();
        let (world, requests) = (world.with_env(name, value), remote.state().requests.len());
        let said = copy(&world, "text")
            .may_warn()
            .miss_because("not trusted")
            .err();
        assert_holds(&said, name);
        assert_holds(&said, cause);
        for command in ["push", "pull"] {
            assert_holds(&world.autocache(command).exits(2).err(), cause);
        }
        assert_eq!(remote.state().requests.len(), requests);
    }
}

#[test]
fn a_key_that_is_set_but_missing_sends_nothing() {
    let remote = Mock::start();
    for key in ["AUTO_CACHE_SIGNING_KEY", "AUTO_CACHE_ENCRYPTION_KEY"] {
        let file = &format!("{key}_FILE")[..];
        for (name, value, cause) in [
            (key, "", "empty"),
            (key, " ", "empty"),
            (file, "", "empty"),
            (file, "../blank", "empty"),
            (file, "../missing", "cannot read"),
        ] {
            let world = machine(&remote.url).with_env(name, value);
            world.top().write("blank", "\n");
            copy(&world, "text").may_warn().miss();
            let push = world.checkout("app").autocache("push");
            assert_holds(&push.exits(1).err(), cause);
        }
    }
    assert!(remote.state().objects.is_empty());
}

#[test]
fn every_variable_in_the_manual_is_known() {
    let manual = include_str!("../../../docs/reference/settings.md");
    let rows = manual.lines().filter(|line| line.starts_with('|'));
    let names = rows
        .flat_map(|row| row.split('`'))
        .filter(|word| word.starts_with("AUTO_CACHE_") && !word.ends_with('_'));
    for name in names {
        assert!(
            !autocache_core::remote::variables::is_unknown(name.as_bytes()),
            "{name}"
        );
    }
}
