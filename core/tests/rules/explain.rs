//! The reasons for a miss.

use autocache_core::base::RecordId;
use autocache_core::lookup::{explain, last_run};
use autocache_core::record::{Part, Step};

const STORED: Option<RecordId> = Some(RecordId::from_bytes([1; 32]));

fn step(arguments: &str) -> Step {
    Step::of_context(
        arguments
            .split_whitespace()
            .map(|text| Part::new("argument", text))
            .collect(),
    )
}

fn reasons(step: &Step, last: &[u8]) -> String {
    explain(step, last, &[])
        .iter()
        .map(|reason| format!("{} {}", reason.kind, reason.subject))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn arguments_are_named_by_how_they_changed() {
    for (new, expected) in [
        ("-c -DX -UX b.c", "argument-changed b.c"),
        ("-g -c -DX -UX a.c", "argument-added -g"),
        ("-DX -UX a.c", "argument-removed -c"),
        ("-c -UX -DX a.c", "arguments-reordered -UX"),
    ] {
        assert_eq!(
            reasons(&step(new), &last_run(&step("-c -DX -UX a.c"), STORED)),
            expected
        );
    }
}

#[test]
fn an_unchanged_step_was_evicted_or_never_stored() {
    let same = step("a");
    let hints = [
        Vec::new(),
        last_run(&same, STORED),
        last_run(&same, None),
        last_run(&same, STORED)[..50].to_vec(),
    ];
    assert_eq!(
        hints.map(|hint| reasons(&same, &hint)),
        [
            "first-run ",
            "evicted ",
            "last-run-not-stored ",
            "first-run "
        ]
    );
}

#[test]
fn a_long_list_of_reasons_is_cut_and_counted() {
    let many = step(
        &(0..50)
            .map(|number| format!("{number} "))
            .collect::<String>(),
    );
    assert!(reasons(&many, &last_run(&step(""), STORED)).ends_with(", more 30"));
}
