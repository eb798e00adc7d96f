//! A result that holds a credential stays on its machine.

use super::mock::Mock;
use super::{copy, machine, pull, push, step};
use crate::harness::{World, assert_holds};

const VALUE: &str = "ghs_16C7e42F292c6912";

#[track_caller]
fn assert_withheld(remote: &Mock, pushed: &serde_json::Value, name: &str, place: &str) {
    let said = pushed["skipped"].to_string();
    assert_holds(&said, &format!("{place} contains the value of {name}"));
    assert!(!said.contains(VALUE), "{said}");
    assert_eq!(Vec::from_iter(remote.state().objects.keys()), [""; 0]);
}

#[test]
fn a_credential_of_the_step_is_found_wherever_it_is_although_push_lacks_it() {
    for (script, place) in [
        ("echo $NPM_TOKEN >out/log", "`out/log`"),
        ("{ seq 99999; echo $NPM_TOKEN; } >out/log", "`out/log`"),
        ("echo $NPM_TOKEN", "its stdout"),
        ("echo $NPM_TOKEN >&2", "its stderr"),
        ("touch out/$NPM_TOKEN", "a link's target"),
        ("ln -sf $NPM_TOKEN out/link", "a link's target"),
        (&format!("true {VALUE}"), "a link's target"),
    ] {
        let remote = Mock::start();
        let world = machine(&remote.url);
        let script = format!("mkdir -p out; {script}");
        let step = step(
            &world.checkout("app"),
            "--in .git --out out --env NPM_TOKEN",
            &script,
        );
        let step = step.env("NPM_TOKEN", VALUE);
        step.miss();
        step.restores("out");
        assert_withheld(&remote, &push(&world), "NPM_TOKEN", place);
    }
}

#[test]
fn a_credential_that_only_push_has_is_found_in_a_compressed_blob() {
    let remote = Mock::start();
    let world = World::new().with_env("AUTO_CACHE_COMPRESS", "1");
    copy(&world, "filler ".repeat(99_999) + VALUE).miss();
    let world = world.with_env("AUTO_CACHE_REMOTE", &remote.url);
    let world = world.with_env("DB_PASSWORD", VALUE);
    assert_withheld(&remote, &push(&world), "DB_PASSWORD", "`out`");
}

#[test]
fn credentials_in_files_are_known_too() {
    let aws = format!("[other]\naws_secret_access_key = {VALUE}\n");
    for (file, text, name) in [
        ("home/.aws/credentials", &aws[..], "aws_secret_access_key"),
        ("token", VALUE, "AUTO_CACHE_REMOTE_TOKEN_FILE"),
    ] {
        let remote = Mock::start();
        let world = machine(&remote.url);
        world.top().write("token", "");
        world.top().write(file, text);
        let step = copy(&world, VALUE).env("AUTO_CACHE_REMOTE_TOKEN_FILE", "../token");
        step.miss();
        world.top().remove(file);
        assert_withheld(&remote, &push(&world), name, "`out`");
    }
}

#[test]
fn a_step_inherits_the_credential_that_only_a_step_inside_it_had() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    let app = world.checkout("app");
    app.write("in", VALUE);
    app.sh("autocache run --in in --out out -- sh -c 'API_KEY=$(cat in) autocache run --in in --out out -- cp in out'");
    let pushed = push(&world);
    assert_eq!(pushed["skipped"].as_array().unwrap().len(), 2);
    assert_withheld(&remote, &pushed, "API_KEY", "`out`");
}

#[test]
fn the_rest_of_the_build_is_shared_and_the_store_has_no_value() {
    let remote = Mock::start();
    let world = machine(&remote.url)
        .with_env("NPM_TOKEN", VALUE)
        .with_env("USE_TOKEN", "true")
        .with_env("TLS_KEY", "/etc/site.key");
    copy(&world, "true /etc/site.key").miss();
    world.store().shell(&format!("grep -r {VALUE} .")).exits(1);
    copy(&world, VALUE).miss();
    world.checkout("app").autocache("put note in").succeeds();
    assert_eq!(push(&world)["skipped"].as_array().unwrap().len(), 2);
    let laptop = machine(&remote.url);
    let pulled = pull(&laptop);
    assert_eq!(
        (&pulled["entries"], &pulled["skipped"]),
        (&1.into(), &serde_json::json!([]))
    );
    copy(&laptop, "true /etc/site.key").hit();
}
