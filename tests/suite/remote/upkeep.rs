//! `prune --remote` and `doctor`.

use super::mock::{Answer, Mock};
use super::{copy, machine, push};
use crate::harness::{World, assert_holds, noise};

#[test]
fn a_folder_is_pruned_by_age_and_size_and_keeps_what_is_not_ours() {
    let shared = World::new();
    let (folder, url) = (
        shared.top().folder("remote"),
        format!("file://{}", shared.path("remote").display()),
    );
    let world = machine(&url);
    for (seed, age) in [("old", "-30 days"), ("middle", "-2 days"), ("new", "now")] {
        copy(&world, noise(seed, 100_000)).miss();
        push(&world);
        folder.sh(&format!("touch v1-notes v1-encryption; find . -mmin -60 -exec touch -d '{age}' {{}} +; rm v1-encryption"));
    }
    folder.sh("touch -d '-30 days' v1-notes");
    let prune = |options: &str| {
        world
            .autocache(&format!("prune --remote --json {options}"))
            .succeeds()
            .json()
    };
    assert_eq!(prune("--older-than 14d --dry-run")["removed_objects"], 2);
    assert_eq!(prune("--older-than 14d")["removed_objects"], 2);
    copy(&machine(&url), noise("middle", 100_000)).hit();
    assert!(prune("--max-size 150KB")["size_bytes"].as_u64() < Some(150_000));
    let reader = || machine(&url).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
    copy(&reader(), noise("new", 100_000)).hit();
    copy(&reader(), noise("middle", 100_000)).miss();
    assert!(folder.path("v1-notes").exists());

    assert_holds(
        &world.autocache("prune --remote").exits(2).err(),
        "--older-than",
    );
    assert_holds(
        &reader()
            .autocache("prune --remote --max-size 1")
            .exits(2)
            .err(),
        "read-only",
    );
    let refused = machine(&Mock::start().url);
    assert_holds(
        &refused
            .autocache("prune --remote --max-size 1")
            .exits(1)
            .err(),
        "cannot be listed",
    );
}

#[test]
fn every_page_of_a_bucket_is_listed() {
    let server = Mock::start();
    let page = |name: char, next: &str| {
        let body = format!(
            "<ListBucketResult xmlns='http://s3.amazonaws.com/doc/2006-03-01/'>{next}<Contents><Key>app/v1-blob-{}</Key>\
             <LastModified>2020-01-01T00:00:00.000Z</LastModified><Size>7</Size></Contents></ListBucketResult>",
            name.to_string().repeat(64)
        );
        Answer::body(body.as_bytes())
    };
    server.answer("GET /team/?continuation-token=more", page('b', ""));
    server.also_answer(
        "GET /team/?",
        page('a', "<NextContinuationToken>more</NextContinuationToken>"),
    );
    let world = machine("s3://team/app").with_env("AWS_ENDPOINT_URL", &server.url);
    let pruned = world
        .autocache("prune --remote --older-than 1d --json")
        .succeeds()
        .json();
    assert_eq!(
        [&pruned["removed_objects"], &pruned["freed_bytes"]],
        [2, 14]
    );
    assert_eq!(server.count("DELETE /team/app/v1-blob-"), 2);
}

#[test]
fn doctor_says_what_works_and_what_to_do() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    let app = world.checkout("app");
    let text = app.autocache("doctor").succeeds().out();
    for line in [
        "tracing     ok",
        "preloading  ok",
        "reflinks ",
        "autocache init",
        "can be read and written",
    ] {
        assert_holds(&text, line);
    }
    remote.answer("PUT", Answer::Status(403));
    let checks = app.autocache("doctor --json").exits(1).json();
    let failed = checks["checks"].as_array().unwrap().last().unwrap();
    assert_eq!([&failed["check"], &failed["verdict"]], ["remote", "failed"]);
    assert_holds(
        failed["detail"].as_str().unwrap(),
        "AUTO_CACHE_REMOTE_TOKEN",
    );

    app.write("file", "");
    let no_cache = app
        .autocache("doctor")
        .env("AUTO_CACHE_DIR", app.path("file/cache"));
    assert_holds(&no_cache.exits(1).out(), "cache       FAILED");
}
