//! Whatever the journal holds, the index takes it in, and counts each line once.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use autocache::internal::{Index, Store, StoreOptions};

/// A store, and the bytes of its empty index.
static EMPTY: LazyLock<(Store, Vec<u8>)> = LazyLock::new(|| {
    let folder = format!(
        "{}/target/store-{}",
        env!("CARGO_MANIFEST_DIR"),
        std::process::id()
    );
    let store = Store::open(folder.as_ref(), StoreOptions::default()).unwrap();
    Index(&store).statistics(None, None).unwrap();
    fs::create_dir_all(store.folder().join("journal")).unwrap();
    let index = fs::read(store.folder().join("index.db")).unwrap();
    (store, index)
});

libfuzzer_sys::fuzz_target!(|journal: &[u8]| {
    let (store, index) = &*EMPTY;
    for (name, bytes) in [("index.db", &index[..]), ("journal/live", journal)] {
        // On ext4, writing over a file waits for the disk.
        let _ = fs::remove_file(store.folder().join(name));
        fs::write(store.folder().join(name), bytes).unwrap();
    }
    let first = Index(store).statistics(None, None).unwrap();
    assert!(first.trouble.is_none(), "{first:?}");
    let total = first.value.total;
    let lines = journal.split(|&byte| byte == b'\n').count() as u64;
    assert!(total.hits + total.misses + total.bypasses < lines);
    assert_eq!((total.entries, total.size), (0, 0));
    assert!(
        Index(store)
            .latest_runs("/", None)
            .unwrap()
            .trouble
            .is_none()
    );
    assert_eq!(
        Index(store).statistics(None, None).unwrap().value,
        first.value
    );
});
