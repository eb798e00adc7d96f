//! A remote's objects can be read and added to, and a record that passes review writes no forbidden path.

#![no_main]

use autocache_core::base::{Key, Path};
use autocache_core::front::plugin::{describe, described};
use autocache_core::page::{self, Reading};
use autocache_core::record::Record;
use autocache_core::remote::{
    Build, RemoteRecord, RemoteRecords, Scope, SharedSet, Trust, review, review_artifact,
};
use autocache_fuzz::{ByLength, NOW, seal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    described(&String::from_utf8_lossy(body), &[]);
    if let Some(build) = Build::from_bytes(&seal("remote build", body)) {
        assert_eq!(Build::from_bytes(&build.to_bytes()), Some(build));
    }
    let remote_records = RemoteRecords::from_bytes(&seal("remote key", body)).unwrap_or_default();
    let set = SharedSet::from_bytes(seal("shared set", body));
    for remote_record in &remote_records.0 {
        if let Some(set) = &set {
            let mut short = remote_record.clone();
            short.shorten(set);
            assert!(short == *remote_record || short.expand(set).as_ref() == Some(remote_record));
        }
        assert!(
            remote_record
                .inline()
                .all(|(blob, bytes)| blob.size == bytes.len() as u64)
        );
        remote_records
            .clone()
            .with(Key::from_bytes([0; 32]), remote_record.clone());
    }

    let Ok(mut record) = postcard::from_bytes::<Record>(body) else {
        return;
    };
    // Whoever writes to a remote can do this too.
    record.key = record.step.key();
    let object = remote_records.with(record.key, RemoteRecord::new(&record, Vec::new()));
    let remote_records = RemoteRecords::from_bytes(&object.unwrap().to_bytes()).unwrap();
    assert_eq!(
        remote_records.0[0].record(record.key).as_ref(),
        Some(&record)
    );
    let reading = Reading {
        trusted: &[],
        verify: |_, _, _| false,
        max_size: u64::MAX,
        now: NOW,
    };
    if let Ok(offer) = page::choose(&ByLength, &record.step, &remote_records, &reading) {
        assert_eq!(offer.contents.len(), offer.record.artifacts.len());
    }
    let described = described(&describe(&record.step), &[]);
    assert_eq!(described.map(|step| step.key()), Some(record.key));
    let (inline, apart) = RemoteRecord::split(&record);
    assert_eq!(inline.len() + apart.len(), record.blobs().len());

    for trust in [Trust::Unsigned, Trust::Signed] {
        let scope = Scope {
            trust,
            compiled: &[Path::new("a.o")],
            store: Some(&Path::new("cache")),
        };
        if review(&record, &scope).is_err() {
            continue;
        }
        let template = seal("dependency file", record.labels.name.as_bytes());
        let _ = review_artifact(&record, &scope, &template);
        for tree in &record.trees {
            let written = tree.outputs.iter().map(|output| &output.path);
            for path in written.chain(tree.deletions.iter().map(|gone| &gone.path)) {
                assert!(path.is_plain());
                assert!(tree.named.join(path).parts().all(|name| name != b".git"));
            }
        }
    }
});
