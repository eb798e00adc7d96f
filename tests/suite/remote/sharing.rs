//! What travels, and when.

use super::mock::{Answer, Mock};
use super::{built, copy, machine, pull, push, step};
use crate::harness::{Streams, World, assert_holds, noise, wait_until};

#[test]
fn a_result_is_sent_without_a_push_and_fills_the_other_store() {
    let remote = Mock::start();
    let (one, two) = (machine(&remote.url), machine(&remote.url));
    copy(&one, "text").miss();
    wait_until("the upload", || !remote.state().objects.is_empty());
    let again = copy(&two, "text")
        .streams(Streams::Terminal)
        .without_oracle();
    assert_holds(&again.hit().out(), "copied");
    let asked = remote.count("GET");
    again.restores("out");
    assert_eq!(remote.count("GET"), asked);
    assert_eq!([two.stat("remote_hits"), two.stat("local_hits")], [1, 1]);
    assert_eq!(push(&two)["entries"], 0);
    copy(&two, "other").miss();
    push(&two);
}

#[test]
fn a_step_does_not_wait_for_its_upload_and_push_does() {
    let remote = Mock::start();
    remote.answer_times("PUT", Answer::Stall(Vec::new()), 1);
    let one = machine(&remote.url).with_env("AUTO_CACHE_REMOTE_TIMEOUT", "3");
    // The extra pipe is one that an uploader could hold open.
    let call = copy(&one, "text")
        .call()
        .behind(&["sh", "-c", r#""$@" 3>&1 | cat"#, "sh"]);
    assert_eq!(call.succeeds().err(), "");
    wait_until("the upload to begin", || remote.count("PUT") == 1);
    assert_eq!(one.store().sh("find remote -name untold"), "");
    assert_eq!(push(&one)["entries"], 1);
    copy(&machine(&remote.url), "text").hit();
}

#[test]
fn only_missing_blobs_travel_and_they_are_compressed() {
    let remote = Mock::start();
    let large = "a line of text\n".repeat(100_000);
    for world in [machine(&remote.url), machine(&remote.url)] {
        let first = copy(&world, &large);
        for step in [first.clone(), first.with("--key other")] {
            step.judged();
            push(&world);
        }
    }
    assert_eq!(
        [remote.count("PUT /v1-blob"), remote.count("GET /v1-blob")],
        [1, 1]
    );
    let (name, bytes) = remote.only("blob");
    assert_eq!(name, format!("/v1-blob-{}", blake3::hash(large.as_bytes())));
    assert!(bytes.len() < 10_000);
}

#[test]
fn an_expired_blob_is_a_quiet_miss_and_is_sent_again() {
    let remote = Mock::start();
    let [one, two, three] = [(); 3].map(|()| machine(&remote.url));
    let bytes = noise("blob", 100_000);
    copy(&one, &bytes).miss();
    push(&one);
    let (name, _) = remote.only("blob");
    remote.state().objects.remove(&name);
    copy(&two, &bytes).miss_because("remote has deleted");
    push(&two);
    copy(&three, &bytes).hit();
}

#[test]
fn a_read_only_machine_sends_nothing() {
    let remote = Mock::start();
    let laptop = machine(&remote.url).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1");
    copy(&laptop, "text").miss();
    push(&laptop);
    assert_eq!([remote.count("GET"), remote.count("")], [3, 3]);
}

#[test]
fn pull_fetches_what_the_latest_build_used_even_from_local_hits() {
    let remote = Mock::start();
    let one = World::new();
    for text in ["old", "new"] {
        copy(&one, text).miss();
    }
    let (one, two) = (
        one.with_env("AUTO_CACHE_REMOTE", &remote.url),
        machine(&remote.url),
    );
    assert_eq!(pull(&two)["entries"], 0);
    assert_eq!(push(&one)["entries"], 2);
    copy(&one, "new").hit();
    assert_eq!(push(&one)["present"], 1);
    push(&one);
    assert_eq!(pull(&two)["entries"], 1);
    assert_eq!(pull(&two)["present"], 1);
    remote.answer("", Answer::Status(500));
    copy(&two, "new").hit();
}

#[test]
fn force_replaces_the_remotes_result_and_check_compares_with_it() {
    let remote = Mock::start();
    let [one, two, three, four] = [(); 4].map(|()| machine(&remote.url));
    let unsteady = |world| {
        let app = World::checkout(world, "app");
        app.write("in", "");
        step(&app, "--in in --out out", "echo $HOME >out").without_oracle()
    };
    unsteady(&one).miss();
    push(&one);
    unsteady(&two).with("--force").miss();
    push(&two);
    unsteady(&three).hit();
    assert_eq!(three.top().read("app/out"), two.top().read("app/out"));
    assert_holds(&unsteady(&four).with("--check").miss().err(), "out differs");
    push(&four);
}

#[test]
fn a_compile_hits_only_where_its_headers_are_the_same() {
    let remote = Mock::start();
    for (value, object, hits) in [(1, "a", 0), (2, "a", 0), (1, "b", 1), (2, "c", 1)] {
        let world = machine(&remote.url);
        let app = world.checkout("app");
        app.write("a.c", "#include \"a.h\"\nint a = VALUE;\n");
        app.write("a.h", format!("#define VALUE {value}\n"));
        let compile = format!("gcc -MD -c a.c -o {object}.o");
        app.sh(&format!(
            "{compile}; mkdir bare; mv {object}.[od] bare; autocache cc {compile}"
        ));
        app.sh(&format!("cmp {object}.o bare/*.o; cmp {object}.d bare/*.d"));
        assert_eq!(world.stat("remote_hits"), hits, "{}", app.reasons());
        if (value, hits) == (2, 0) {
            assert_holds(&app.reasons(), "`a.h` changed (for the remote's result)");
        }
        push(&world);
    }
}

#[test]
fn a_compile_is_tied_neither_to_its_makers_path_nor_its_tmpdir() {
    let remote = Mock::start();
    for hits in [0, 2] {
        let world = machine(&remote.url);
        let app = world.checkout("app");
        app.write("a.c", "int a;");
        let compile =
            r#"PATH="$HOME/link:$PATH"; for cc in gcc clang; do autocache cc $cc -c a.c; done"#;
        app.sh(&format!(r#"ln -s ../bin "$HOME/link"; {compile}"#));
        assert_eq!(world.stat("remote_hits"), hits, "{}", app.reasons());
        push(&world);
        // Where PATH leads still counts.
        world
            .top()
            .write_script("bin/as", r#"exec /usr/bin/as "$@""#);
        app.sh(compile);
        assert_eq!(world.stat("hits"), hits);
    }
}

#[test]
fn a_traced_step_shares_what_it_declares() {
    let remote = Mock::start();
    for hits in [0, 1] {
        let world =
            machine(&remote.url).with_env("PATH", format!("{}:/usr/bin", built("").display()));
        let app = world.checkout("app");
        app.write("sub/in", "text");
        app.folder("sub/gen/old");
        let call = app
            .folder("sub")
            .autocache("run --strict-env --relocatable --out gen -- sh -c");
        call.arg("mkdir gen/new; cp in gen/new/a; cp in gen/old/b; ln -s ../new/a gen/old/c")
            .succeeds();
        assert_eq!(world.stat("remote_hits"), hits, "{}", app.reasons());
        assert_eq!(app.read("sub/gen/old/c"), "text");
        push(&world);
    }
}

#[test]
fn a_step_inside_another_leaves_it_storable() {
    let remote = Mock::start();
    remote.answer("PUT", Answer::Late(std::time::Duration::from_millis(500)));
    let world = machine(&remote.url);
    let app = world.checkout("app");
    app.write("in", "text");
    app.sh("autocache run --in in --out out -- autocache run --in in --out out -- cp in out");
    assert_eq!(world.stat("misses"), 2, "{}", app.reasons());
    wait_until("both uploads", || remote.state().objects.len() == 2);
}

#[test]
fn the_library_and_put_share_their_entries() {
    let remote = Mock::start();
    let path = format!("{}:/usr/bin", built("").display());
    for reused in [0, 6] {
        let world = machine(&remote.url).with_env("PATH", &path);
        let app = world.checkout("app");
        let sample = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../host-native/examples/build_tool/sample"
        );
        app.shell(r#"cp "$0"/*.calc ."#).arg(sample).succeeds();
        let log = app
            .call(built("examples/build_tool"))
            .arg(".")
            .succeeds()
            .out();
        assert_eq!(log.matches("reused").count() as u64, reused, "{log}");
        assert_holds(&log, "result: 174");
        assert_eq!(world.stat("remote_hits"), reused);
        app.sh(if reused == 0 {
            "autocache put name main.calc"
        } else {
            "autocache get name got; cmp got main.calc"
        });
        push(&world);
    }
}

#[test]
fn get_asks_the_remote_after_a_damaged_blob() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    let app = world.checkout("app");
    app.sh("printf text >file; autocache put name file");
    push(&world);
    std::fs::remove_file(world.blob("text")).unwrap();
    app.sh("autocache get name got; cmp got file");
    assert_eq!(world.stat("remote_hits"), 1);
}

#[test]
fn a_compressed_store_restores_verifies_and_still_hands_out_plain_files() {
    let world = World::new().with_env("AUTO_CACHE_COMPRESS", "1");
    let text = "a line of text\n".repeat(10_000);
    let step = copy(&world, &text);
    step.miss();
    assert!(world.blob(&text).metadata().unwrap().len() < 1000);
    step.restores("out");
    step.with("--link hard").restores("out");
    world.autocache("verify").succeeds();
    world
        .top()
        .shell(r#"chmod u+w "$0"; truncate -s -5 "$0""#)
        .arg(world.blob(&text))
        .succeeds();
    world.top().remove("app/out");
    step.miss_because("damaged");

    let cache = autocache::AutoCache::new(world.path("store")).unwrap();
    let metadata = autocache::ArtifactMetadata::new(autocache::ArtifactType::named("text"));
    cache.put_bytes("name", &text, &metadata).unwrap();
    assert_eq!(
        std::fs::read_to_string(cache.get("name").unwrap()).unwrap(),
        text
    );
}
