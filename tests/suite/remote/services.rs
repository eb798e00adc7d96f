//! What real HTTP servers, proxies and links may do.

use std::time::Duration;

use super::mock::{Answer, Mock};
use super::{copy, machine, pull, push};
use crate::harness::{World, assert_holds, noise};

/// A machine that has built from each of `inputs`, and has sent nothing yet.
fn with_results(remote: &Mock, inputs: &[Vec<u8>]) -> World {
    let world = machine(&remote.url);
    for input in inputs {
        copy(&world, input).env("AUTO_CACHE_REMOTE", "").miss();
    }
    world
}

#[test]
fn transfers_that_share_a_slow_link_finish() {
    let remote = Mock::start();
    remote.state().habits.pace = Duration::from_millis(100);
    let hurried = |world: World| world.with_env("AUTO_CACHE_REMOTE_TIMEOUT", "3");
    let first = hurried(with_results(
        &remote,
        &["a", "b"].map(|seed| noise(seed, 800_000)),
    ));
    assert_eq!(push(&first)["entries"], 2);
    assert_eq!(pull(&hurried(machine(&remote.url)))["entries"], 2);
}

#[test]
fn a_push_waits_for_a_server_that_limits_writes_and_does_without_expect() {
    let remote = Mock::start();
    remote.state().habits.rejects_expect = true;
    remote.state().habits.limits_writes = true;
    let bytes = noise("large", 100_000);
    let first = with_results(&remote, std::slice::from_ref(&bytes));
    remote.answer_times("PUT /v1-key", Answer::Status(429), 4);
    push(&first);
    copy(&first, &bytes).hit();
    push(&first);
    remote.answer("HEAD", Answer::Status(405));
    copy(&first, &bytes).hit();
    assert_eq!(push(&first)["present"], 1);
    copy(&machine(&remote.url), &bytes).hit();

    let for_a_day = "HTTP/1.1 429 X\r\nRetry-After: 86400\r\nContent-Length: 0\r\n\r\n";
    remote.answer("", Answer::Raw(for_a_day.into()));
    assert_holds(&first.autocache("push").exits(1).err(), "429");
}

#[test]
fn a_server_that_keeps_nothing_is_an_error() {
    let remote = Mock::start();
    let world = with_results(&remote, &["text".into()]);
    let app = world.checkout("app");
    remote.answer("", Answer::body(b"<html>Sign in</html>"));
    for command in ["push", "pull"] {
        assert_holds(
            &app.autocache(command).exits(1).err(),
            "objects that do not exist",
        );
    }
    assert_eq!(remote.count("PUT"), 0);
    remote.answer("PUT", Answer::body(b"<html>Thanks</html>"));
    assert_holds(&app.autocache("push").exits(1).err(), "does not keep them");
}

#[test]
fn a_login_is_sent_as_basic_authentication() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    world
        .top()
        .write("home/.config/autocache/login", "ci:open sesame\n");
    (world.top()).write(
        "home/.config/autocache/autocache.toml",
        "remote_login_file = 'login'",
    );
    pull(&world);
    assert_holds(
        &remote.state().headers.join("\n"),
        "Basic Y2k6b3BlbiBzZXNhbWU=",
    );
    for (name, value, cause) in [
        ("AUTO_CACHE_REMOTE_LOGIN", "hunter2", "USER:PASSWORD"),
        ("AUTO_CACHE_REMOTE_TOKEN", "hunter2", "both"),
    ] {
        let said = world.autocache("pull").env(name, value).exits(1).err();
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn the_proxy_is_asked_for_a_host_that_no_proxy_does_not_list() {
    let proxy = Mock::start();
    let world = machine("http://cache.corp.invalid")
        .with_env("http_proxy", &proxy.url)
        .with_env("no_proxy", "other.invalid, rp.invalid");
    assert_holds(&world.autocache("pull").exits(1).err(), "the proxy failed");
    assert_eq!(proxy.count("CONNECT cache.corp.invalid:80"), 1);
}
