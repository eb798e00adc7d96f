//! A code generator that makes several files, and finds its inputs as it runs.

use std::io;

use autocache::{ArtifactType, CSource, CTranspilationCache, Generated, Inputs, InterfaceHash};

use super::{cache, fingerprint, project};
use crate::harness::{Counts, Folder, World, assert_holds};

/// Joins the files in `parts` to a header from `local`, or else from `system`. Returns "hit" or the reasons.
fn generate(app: &Folder, expected: &str) -> String {
    let mut ran = false;
    let generate = |inputs: &Inputs| -> io::Result<Generated> {
        ran = true;
        let header = inputs
            .read("local/a")
            .or_else(|_| inputs.read(app.path("system/a")))?;
        let mut code = header.clone();
        for name in inputs.list("parts")? {
            code.extend(inputs.read(app.path("parts").join(name))?);
        }
        let made = Generated::default().with_file("warnings", header);
        Ok(made.with_file("src/a.c", code).with_warnings("mind this"))
    };
    let kind = ArtifactType::TranspiledC;
    let built = project(app.world, "app").get_or_generate(
        "a",
        &kind,
        &fingerprint(""),
        app.path(""),
        generate,
    );
    let built = built.unwrap();
    assert_eq!((built.hit, &built.value.warnings[..]), (!ran, "mind this"));
    assert_eq!(built.value.files["src/a.c"], expected.as_bytes());
    assert_eq!(built.value.files["warnings"], expected.as_bytes()[..1]);
    match built.hit {
        true => "hit".into(),
        false => built.reasons.iter().map(ToString::to_string).collect(),
    }
}

#[test]
fn what_was_read_listed_or_sought_is_an_input_in_every_checkout() {
    let world = World::new();
    let [app, other] = ["app", "other"].map(|name| world.checkout(name));
    for checkout in [&app, &other] {
        checkout.sh("mkdir system parts; printf S >system/a; printf 1 >parts/1");
    }
    assert_eq!(generate(&app, "S1"), "first run");
    other.sh("touch unread; chmod 600 system/a");
    assert_eq!(generate(&other, "S1"), "hit");
    for (edit, expected, reason) in [
        ("printf T >system/a", "T1", "`system/a` changed"),
        ("printf 2 >parts/2", "T12", "the names in `parts` changed"),
        ("mkdir local; printf L >local/a", "L12", "`local/a` is new"),
    ] {
        other.sh(edit);
        assert_eq!(generate(&other, expected), reason);
        assert_eq!(generate(&other, expected), "hit");
    }
    assert_eq!(generate(&app, "S1"), "hit");

    let unchecked =
        project(&world, "app").query_transpiled("a", &ArtifactType::TranspiledC, &fingerprint(""));
    assert_eq!(unchecked, None);
}

#[test]
fn a_result_is_not_stored_after_a_read_that_failed_oddly() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("mkdir -p local/a system parts; printf S >system/a");
    for _ in 0..2 {
        assert_holds(&generate(&app, "S"), "local/a");
    }
    assert_eq!(world.counts(), Counts::of(0, 0, 2));
}

#[test]
fn linking_what_was_just_built_is_the_same_step() {
    let world = World::new();
    let app = world.checkout("app");
    let (typed, source) = (
        CTranspilationCache::with_cache(cache(&world), "app"),
        fingerprint("a"),
    );
    let link = || typed.get_or_link("a", &source, app.path("a.c"), app.path("a.h"));
    for counts in [Counts::of(0, 1, 0), Counts::of(1, 1, 0)] {
        let transpile = || Ok::<_, ()>(CSource::new("int a;"));
        typed.get_or_transpile("a", &source, transpile).unwrap();
        assert!(link().unwrap().is_some());
        assert_eq!((app.read("a.c"), world.counts()), ("int a;".into(), counts));
    }
    link().unwrap();
    assert_eq!(world.counts(), Counts::of(2, 1, 0));
}

#[test]
fn an_interface_is_hashed_from_its_text() {
    let [one, same, other] = ["fn a()", "fn a()", "fn b()"].map(InterfaceHash::of);
    assert!(one == same && one != other);
}
