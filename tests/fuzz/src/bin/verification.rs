//! A verification document, and the notes that a store keeps of a step.

#![no_main]

use autocache_core::base::Path;
use autocache_core::check::{Declared, inputs, summary};
use autocache_core::lookup::explain;
use autocache_core::record::{Part, Step, label};
use autocache_core::verification::{self, Owner};
use autocache_fuzz::{ByLength, NOW, seal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    // A document starts with its owner.
    if let Ok(owner) = postcard::from_bytes::<Owner>(body) {
        assert!(verification::parse(&owner, body).is_empty());
        let entries = verification::parse(&owner, &seal("verification", body));
        let fences: Vec<_> = entries.iter().map(|entry| &entry.fences[..]).collect();
        assert!(fences.concat().iter().all(|fenced| fenced.path.is_plain()));
        assert_eq!(
            verification::current(&ByLength, &fences).len(),
            entries.len()
        );
        let again = verification::encode(&owner, &entries);
        assert_eq!(verification::parse(&owner, &again), entries);
    }

    let declared = Declared {
        inputs: vec![Path::new("a")],
        ..Declared::default()
    };
    inputs::scan(&ByLength, &declared, &seal("fences", body), NOW).unwrap();
    summary::recall(&ByLength, &declared, &seal("summary", body), NOW);

    let arguments = ["-c", "a.c", "-c"].map(|text| Part::new(label::ARGUMENT, text));
    let last_run = [vec![0; 32], seal("last run", body)].concat();
    let reasons = explain(&Step::of_context(arguments.into()), &last_run, &[]);
    assert!((1..=21).contains(&reasons.len()));
});
