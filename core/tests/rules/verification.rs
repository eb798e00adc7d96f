//! Verification entries and their document.

use autocache_core::check::FenceKind;
use autocache_core::verification::{self, Entry, FileFence, Owner};

use crate::memory::{Memory, path};

fn fence(files: &Memory, names: &[&str], kind: FenceKind) -> Vec<FileFence> {
    verification::fence(
        files,
        &names.iter().map(|name| path(name)).collect::<Vec<_>>(),
        kind,
        files.now,
    )
}

fn settled() -> Memory {
    let mut files = Memory::with(&[("data/a", "1"), ("data/b", "2")]);
    files.age();
    files
}

#[test]
fn an_entry_has_a_fence_for_every_file_or_none_at_all() {
    let mut files = settled();
    files.write("young", "3");
    assert_eq!(
        fence(&files, &["data/a", "data/b"], FenceKind::Source).len(),
        2
    );
    for other in ["young", "missing", "data", "../a"] {
        assert_eq!(
            fence(&files, &["data/a", other], FenceKind::Source),
            [],
            "{other}"
        );
    }
}

#[test]
fn each_entry_is_judged_by_its_own_fences() {
    let mut files = settled();
    let [a, b, both] = [&["data/a"][..], &["data/b"], &["data/a", "data/b"]]
        .map(|names| fence(&files, names, FenceKind::Source));
    let loose = fence(&files, &["data/a"], FenceKind::SizeAndMtime);
    files.stat_mut("data/a").ctime = Some(files.now);
    assert_eq!(
        verification::current(&files, &[&both, &[], &b, &a, &loose]),
        [false, false, true, false, true]
    );
}

#[test]
fn a_document_is_read_whole_or_not_at_all() {
    let owner = |root: &str, identity: &str| Owner {
        root: path(root),
        identity: identity.into(),
    };
    let ours = owner("/tree", "v1");
    let good = Entry {
        name: "a".into(),
        result: "1".into(),
        fences: fence(&settled(), &["data/a"], FenceKind::Source),
    };
    let document = verification::encode(
        &ours,
        &[
            good.clone(),
            Entry {
                fences: Vec::new(),
                ..good.clone()
            },
        ],
    );
    assert_eq!(
        verification::parse(&ours, &document),
        std::slice::from_ref(&good)
    );
    assert_eq!(verification::parse(&owner("/tree", "v2"), &document), []);
    assert_eq!(verification::parse(&owner("/copy", "v1"), &document), []);
    for at in 0..document.len() {
        let mut flipped = document.clone();
        flipped[at] ^= 1;
        assert_eq!(
            [
                verification::parse(&ours, &flipped),
                verification::parse(&ours, &document[..at])
            ],
            [[], []]
        );
    }
    let escaping = Entry {
        fences: vec![FileFence {
            path: path("../a"),
            ..good.fences[0].clone()
        }],
        ..good.clone()
    };
    assert_eq!(
        verification::parse(&ours, &verification::encode(&ours, &[good, escaping])),
        []
    );
}
