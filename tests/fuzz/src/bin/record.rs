//! A record that is read can be checked against files, and is the same after it is stored again.

#![no_main]

use autocache_core::base::Key;
use autocache_core::check::{Declared, snapshot};
use autocache_core::lookup::{Lookup, select};
use autocache_core::record::{CurrentConditions, candidates};
use autocache_fuzz::{ByLength, NOW, seal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    // A record starts with its key.
    let key = postcard::from_bytes(body).unwrap_or(Key::from_bytes([0; 32]));
    let document = [&seal("record", body), body].concat();
    let intact = candidates::read(key, &document).intact;
    let Some(record) = intact.first().map(|first| &first.record) else {
        return;
    };
    assert!(record.differences(record).is_empty());

    let admitted = candidates::admit(&document, record);
    let again = candidates::read(key, &admitted.document);
    assert!(!again.damaged && again.intact[0].record == *record);
    let rest = candidates::without(key, &admitted.document, &[admitted.id]);
    assert_eq!(rest, admitted.document[admitted.size as usize..]);

    let declared = Declared {
        outputs: record.trees.iter().map(|tree| tree.named.clone()).collect(),
        ..Declared::default()
    };
    let lookup = Lookup {
        key,
        document: &document,
        current: CurrentConditions::NONE,
        outputs: &snapshot::take(&ByLength, &declared).unwrap_or_default(),
        fences: &[],
        now: NOW,
    };
    let verdict = select(&ByLength, &lookup);
    assert!(verdict.rejected.iter().all(|one| !one.reasons.is_empty()));
    for plan in verdict.matched.iter().flat_map(|found| &found.plans) {
        assert!(plan.outputs.iter().all(|output| output.path.is_plain()));
        assert!(plan.deletions.iter().all(|gone| gone.path.is_plain()));
    }
});
