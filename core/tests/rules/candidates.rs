//! Choosing among the records of a key.

use autocache_core::base::{Digest, Key};
use autocache_core::check::{Declared, snapshot};
use autocache_core::lookup::{self, Lookup, Verdict};
use autocache_core::record::candidates::{self, MAX_CANDIDATES};
use autocache_core::record::{
    CurrentConditions, Labels, Made, Observation, Output, OutputTree, Record, State, Step,
};

use crate::memory::{Memory, path};

const KEY: Key = Key::from_bytes([1; 32]);

/// A run that read `text` from `input`.
fn record(text: &str, created: i64) -> Record {
    let observations = vec![Observation {
        path: path("input"),
        state: State::File {
            digest: Digest::of(text),
            mode: 0o644,
        },
    }];
    Record {
        observations,
        ..Record::new(
            KEY,
            Step::of_context(Vec::new()),
            Labels::default(),
            created,
            0,
        )
    }
}

fn document(records: impl IntoIterator<Item = Record>) -> Vec<u8> {
    records.into_iter().fold(Vec::new(), |document, record| {
        candidates::admit(&document, &record).document
    })
}

fn select(document: &[u8], text: &str, outputs: &[&str]) -> Verdict {
    let files = Memory::with(&[("input", text)]);
    let declared = Declared {
        outputs: outputs.iter().map(|name| path(name)).collect(),
        ..Declared::default()
    };
    let outputs = snapshot::take(&files, &declared).unwrap();
    lookup::select(
        &files,
        &Lookup {
            key: KEY,
            document,
            current: CurrentConditions::NONE,
            outputs: &outputs,
            fences: &[],
            now: 0,
        },
    )
}

#[test]
fn candidates_are_capped_and_a_rerun_replaces_its_like() {
    let document = document(
        (0..20)
            .map(|n| record(&n.to_string(), n))
            .chain([record("10", 99)]),
    );
    assert_eq!(
        candidates::read(KEY, &document).intact.len(),
        MAX_CANDIDATES
    );
    let created = |text| {
        select(&document, text, &[])
            .matched
            .map(|found| found.record.created)
    };
    assert_eq!(
        ["3", "4", "10", "19"].map(created),
        [None, Some(4), Some(99), Some(19)]
    );
}

#[test]
fn a_damaged_record_never_matches() {
    let document = document([record("one", 0)]);
    assert!(select(&document, "one", &[]).matched.is_some());
    for at in 1..document.len() {
        let mut flipped = document.clone();
        flipped[at] ^= 0x10;
        for damaged in [&flipped[..], &document[..at]] {
            let verdict = select(damaged, "one", &[]);
            assert_eq!(
                (verdict.matched, &verdict.rejected[0].reasons[0].kind[..]),
                (None, "damaged")
            );
        }
    }
    assert!(
        candidates::read(Key::from_bytes([2; 32]), &document).damaged,
        "it is another key's"
    );
}

#[test]
fn a_record_writes_only_under_the_outputs_that_the_call_names() {
    let link = || Made::Link("target".into());
    let fits = |named: &str, inside: &[(&str, Made)]| {
        let outputs = [("", Made::Folder { mode: None })]
            .iter()
            .chain(inside)
            .map(|(name, made)| Output::new(path(name), made.clone()))
            .collect();
        let trees = vec![OutputTree {
            named: path(named),
            outputs,
            ..OutputTree::default()
        }];
        select(
            &document([Record {
                trees,
                ..record("one", 0)
            }]),
            "one",
            &["dist"],
        )
        .matched
        .is_some()
    };
    assert!(fits("dist", &[("a", link())]));
    assert!(!fits("elsewhere", &[]));
    assert!(!fits("dist", &[("../a", link())]));
    assert!(!fits("dist", &[("/a", link())]));
    assert!(!fits("dist", &[("a", link()), ("a/b", link())]));
}
