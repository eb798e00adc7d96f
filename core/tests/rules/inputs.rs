//! What a declaration covers, and whether it changed while the step ran.

use autocache_core::check::{Declared, Scan, ScanError, inputs};

use crate::memory::{Memory, path};

fn declared(inputs: &[&str], outputs: &[&str]) -> Declared {
    let paths = |names: &[&str]| names.iter().map(|name| path(name)).collect();
    Declared {
        inputs: paths(inputs),
        outputs: paths(outputs),
        folder: path(""),
        store: Some(path("cache")),
    }
}

fn scan(files: &Memory, declared: &Declared) -> Result<Scan, ScanError> {
    inputs::scan(files, declared, &[], files.now)
}

fn project() -> Memory {
    let names = [
        ".git/HEAD",
        ".hidden.c",
        "[id].c",
        "a.c",
        "a.h",
        "cache/blob.c",
        "dist/x.c",
        "src/b.c",
        "src/deep/c.c",
    ];
    Memory::with(&names.map(|name| (name, "")))
}

#[test]
fn folders_and_patterns_cover_what_the_manual_says() {
    let cases: [(&[&str], &[&str], &str); 7] = [
        (
            &[""],
            &["dist/x.c"],
            ".hidden.c [id].c a.c a.h src src/b.c src/deep src/deep/c.c",
        ),
        (&["*.c"], &[], ".hidden.c [id].c a.c"),
        (&["a.{c,h}"], &[], "a.c a.h"),
        (&["[id].c"], &[], "[id].c"),
        (&["**/?.c"], &["dist"], "a.c src/b.c src/deep/c.c"),
        (&["src/**"], &[], "src src/b.c src/deep src/deep/c.c"),
        (&["dist"], &["dist", "dist/x.c"], "dist dist/x.c"),
    ];
    for (inputs, outputs, expected) in cases {
        let scan = scan(&project(), &declared(inputs, outputs)).unwrap();
        let mut found: Vec<String> = scan
            .observations
            .iter()
            .map(|seen| seen.path.to_string())
            .collect();
        found.sort();
        assert_eq!(found.join(" "), expected, "{inputs:?}");
    }
}

#[test]
fn a_pattern_matches_characters_and_names_that_look_like_patterns() {
    let files = Memory::with(&["b.c", "é.c", "éé.c", "[id]/a.c", "d/a.c"].map(|name| (name, "")));
    for pattern in ["?.c", "[éb].c", "[a-ü].c", "[id]/*.c"] {
        assert_eq!(
            scan(&files, &declared(&[pattern], &[]))
                .unwrap()
                .observations
                .len(),
            2,
            "{pattern}"
        );
    }
    assert!(matches!(
        scan(&files, &declared(&["{[[:digit:]],b}.c"], &[])),
        Err(ScanError::NamedClass(_))
    ));
}

#[test]
fn a_folders_mode_is_an_input() {
    let (mut files, declared) = (project(), declared(&["src"], &[]));
    let before = scan(&files, &declared).unwrap().content;
    files.stat_mut("src/deep").mode = 0o700;
    assert_ne!(scan(&files, &declared).unwrap().content, before);
}

#[test]
fn a_missing_input_and_an_empty_pattern_are_wrong_calls() {
    assert_eq!(
        scan(&project(), &declared(&["b.c"], &[])),
        Err(ScanError::Missing(path("b.c")))
    );
    for pattern in ["*.rs", "!*.h"] {
        assert_eq!(
            scan(&project(), &declared(&[pattern], &[])),
            Err(ScanError::NoMatch(path(pattern)))
        );
    }
}

#[test]
fn only_the_steps_own_new_outputs_may_appear_while_it_runs() {
    let cases = [
        ("", "gen/made.c", "gen/made.c", false),
        ("*.c", "made.c", "made.c", false),
        ("*.c", "made.c", "other.c", true),
        ("*.c", "a.c", "a.c", true),
        ("src", "src", "src/new.c", true),
        // The same bytes again: an edit that was undone.
        ("src", "out", "src/b.c", true),
    ];
    for (input, output, written, is_disturbed) in cases {
        let (mut files, declared) = (project(), declared(&[input], &[output]));
        let before = scan(&files, &declared).unwrap();
        files.age();
        files.write(written, "");
        let reason = inputs::disturbed(
            &before,
            &scan(&files, &declared).unwrap(),
            &declared.outputs,
        );
        assert_eq!(
            reason.map(|reason| reason.subject),
            is_disturbed.then(|| written.into()),
            "{input} {output}"
        );
    }
}
