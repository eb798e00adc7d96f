//! A remote that is down, slow, lying or unauthorised.

use std::time::Duration;

use super::mock::{Answer, Mock};
use super::{built, copy, machine, push};
use crate::harness::{World, assert_holds, noise, wait_until};

fn impatient(remote: &Mock) -> World {
    machine(&remote.url)
        .with_env("AUTO_CACHE_REMOTE_TIMEOUT", "1")
        .with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
}

#[test]
fn a_wrong_answer_costs_one_warning_and_stores_nothing_bad() {
    let (remote, bytes) = (Mock::start(), noise("lies", 100_000));
    let first = machine(&remote.url);
    copy(&first, &bytes).miss();
    push(&first);
    let bomb = zstd::encode_all(&vec![0; 32 << 20][..], 1).unwrap();
    for kind in ["key", "blob"] {
        let (_, object) = remote.only(kind);
        let plain = zstd::decode_all(&object[..]).unwrap();
        let changed = |change: fn(&mut Vec<u8>)| {
            let mut plain = plain.clone();
            change(&mut plain);
            Answer::body(&zstd::encode_all(&plain[..], 1).unwrap())
        };
        for (answer, cause) in [
            (changed(|plain| plain[100] ^= 1), "damaged"),
            (changed(|plain| plain.truncate(100)), "damaged"),
            (changed(|plain| plain.push(0)), "damaged"),
            (Answer::body(b"<html>Sign in</html>"), "damaged"),
            (Answer::body(b""), "damaged"),
            (Answer::body(&bomb), "damaged"),
            (
                Answer::Raw(Answer::ok(object.len(), &object[..50])),
                "its object",
            ),
            (
                Answer::Stall(Answer::ok(1 << 40, b"")),
                "larger than the limit",
            ),
            (
                Answer::Stall(Answer::ok(object.len(), &object[..50])),
                "too slow",
            ),
            (Answer::Trickle, "too slow"),
            (Answer::Status(401), "AUTO_CACHE_REMOTE_TOKEN"),
            (Answer::Raw(b"SSH-2.0\r\n\r\n".into()), "not HTTP"),
        ] {
            remote.answer(&format!("GET /v1-{kind}"), answer);
            let patience = if cause == "too slow" { "1" } else { "30" };
            let world = impatient(&remote).with_env("AUTO_CACHE_REMOTE_TIMEOUT", patience);
            let warnings = copy(&world, &bytes).may_warn().miss().warnings();
            assert_eq!(warnings.len(), 1, "{kind}, {cause}");
            assert_holds(&warnings[0], cause);
            let asked = remote.count("");
            copy(&world, "the next step").miss();
            assert_eq!(remote.count(""), asked);
            assert_holds(&world.checkout("app").reasons(), cause);
            world.autocache("verify").succeeds();
            assert_eq!(world.store().sh("ls -A tmp"), "");
        }
    }
}

#[test]
fn steps_that_fail_at_once_warn_once_and_the_pause_ends() {
    let remote = Mock::start();
    remote.answer("", Answer::Stall(Vec::new()));
    let world = impatient(&remote);
    let step = copy(&world, "text");
    let running = ["a", "b", "c", "d"].map(|name| {
        let checkout = world.checkout(name);
        checkout.write("in", name);
        step.at(&checkout).spawn()
    });
    let warnings = running.map(|step| step.wait().exited(0).warnings().len());
    assert_eq!(warnings.iter().sum::<usize>(), 1);
    remote.behave();
    world.store().sh("touch -d '-2 minutes' remote/*/paused-*");
    let asked = remote.count("");
    step.miss();
    // One is for the key, and two ask whether the remote is encrypted.
    assert_eq!(remote.count(""), asked + 3);
}

#[test]
fn answers_that_come_just_in_time_add_up() {
    let remote = Mock::start();
    remote.answer("", Answer::Late(Duration::from_millis(400)));
    let world = impatient(&remote);
    let warnings = (0..6).map(|number| copy(&world, [number]).may_warn().miss().warnings().len());
    assert_eq!(warnings.sum::<usize>(), 1);
    assert!(remote.count("GET /v1-key") <= 3);
}

#[test]
fn a_busy_server_is_asked_again() {
    let remote = Mock::start();
    let one = machine(&remote.url);
    remote.answer_times("PUT", Answer::Status(503), 2);
    copy(&one, "text").miss();
    push(&one);
    remote.answer_times("GET", Answer::Raw(Vec::new()), 2);
    copy(&machine(&remote.url), "text").hit();
}

#[test]
fn a_damaged_object_is_replaced_by_the_next_push() {
    let (remote, bytes) = (Mock::start(), noise("repair", 100_000));
    let first = machine(&remote.url);
    copy(&first, &bytes).miss();
    push(&first);
    for kind in ["key", "blob"] {
        let (name, _) = remote.only(kind);
        remote.state().objects.insert(name, "rot".into());
        let world = machine(&remote.url);
        copy(&world, &bytes).may_warn().miss();
        push(&world);
        copy(&machine(&remote.url), &bytes).hit();
    }
}

#[test]
fn a_damaged_blob_costs_a_pull_only_its_own_entry() {
    let remote = Mock::start();
    let first = machine(&remote.url);
    copy(&first, noise("rots", 100_000)).miss();
    copy(&first, "small").miss();
    push(&first);
    let (name, _) = remote.only("blob");
    remote.state().objects.insert(name, "rot".into());
    let second = machine(&remote.url);
    let pulled = super::pull(&second);
    assert_eq!(pulled["entries"], 1);
    assert_holds(&pulled["skipped"].to_string(), "is damaged");
    copy(&second, "small").hit();
}

#[test]
fn refused_uploads_warn_once_and_leave_fetching_alone() {
    let remote = Mock::start();
    let (one, two) = (machine(&remote.url), machine(&remote.url));
    copy(&one, "shared").miss();
    push(&one);
    remote.answer("PUT", Answer::Status(403));
    copy(&two, "first").miss();
    wait_until("the upload to fail", || {
        !two.store().sh("find remote -name untold").is_empty()
    });
    assert_holds(&copy(&two, "second").may_warn().miss().err(), "403");
    copy(&two, "third").miss();
    copy(&two, "shared").hit();
    assert_holds(&two.autocache("push").exits(1).err(), "403");
    remote.behave();
    assert_eq!(push(&two)["entries"], 3);
}

#[test]
fn no_redirect_is_followed_and_no_secret_is_kept_or_shown() {
    const SECRET: &str = "hunter2hunter2";
    let (remote, elsewhere) = (Mock::start(), Mock::start());
    let redirect = format!(
        "HTTP/1.1 307 X\r\nLocation: {}/{SECRET}\r\nContent-Length: 0\r\n\r\n",
        elsewhere.url
    );
    remote.answer("", Answer::Raw(redirect.into()));
    for url in [&remote.url, "s3://team"] {
        let names = [
            "AUTO_CACHE_REMOTE_TOKEN",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ];
        let world = machine(url).with_env("AWS_ENDPOINT_URL", &remote.url);
        let world = names
            .into_iter()
            .fold(world, |world, name| world.with_env(name, SECRET));
        let app = world.checkout("app");
        app.write("in", "");
        let said = app.sh("exec 2>&1; autocache run -v --in in -- true; autocache push || autocache pull || autocache config; autocache explain");
        assert_holds(&said, "307");
        assert!(!said.contains(SECRET), "{said}");
        world.store().call("grep").words("-r").arg(SECRET).exits(1);
    }
    assert_eq!(elsewhere.count(""), 0);
}

#[test]
fn wrong_settings_are_wrong_calls() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    for (name, value, cause) in [
        ("AUTO_CACHE_REMOTE", "ftp://127.0.0.1/secret", "s3://"),
        (
            "AUTO_CACHE_REMOTE",
            "http://me:secret@127.0.0.1/",
            "no password",
        ),
        ("AUTO_CACHE_REMOTE", "s3://", "no host or bucket"),
        ("AUTO_CACHE_REMOTE", "file://cache", "absolute path"),
        ("AUTO_CACHE_REMOTE_LOCK", "maybe", "not one of 1, 0"),
        ("AUTO_CACHE_REMOTE_TIMEOUT", "0", "from 1 to 3600"),
        ("AUTO_CACHE_TRUSTED_KEYS", "ed25519-secret:00", "keygen"),
        ("AUTO_CACHE_TRUSTED_KEYS", " , ", "empty"),
    ] {
        let error = copy(&world, "").env(name, value).call().exits(2).err();
        assert_holds(&error, name);
        assert_holds(&error, cause);
        assert!(!error.contains("secret"), "{error}");
    }
    world
        .top()
        .write("app/autocache.toml", format!("remote = '{}'", remote.url));
    copy(&world, "").call().exits(2);
    assert_eq!((world.runs(), remote.count("")), (0, 0));
    assert_holds(
        &World::new().autocache("push").exits(2).err(),
        "no remote is set",
    );
}

#[test]
fn a_missing_helper_is_one_warning() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    world
        .top()
        .shell(r#"rm bin/autocache; cp "$0" bin"#)
        .arg(built("autocache"))
        .succeeds();
    let world_path = format!("{}:/usr/bin", world.path("bin").display());
    let world = world.with_env("PATH", world_path);
    assert_holds(
        &copy(&world, "one").may_warn().miss().err(),
        "cannot start autocache-remote",
    );
    copy(&world, "two").miss();
}
