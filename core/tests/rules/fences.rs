//! When stat data makes reading a file unnecessary.

use autocache_core::base::ContentHash;
use autocache_core::check::{Declared, inputs, summary};
use proptest::prelude::*;

use crate::memory::{Memory, SECOND, path};

fn source() -> Declared {
    Declared {
        inputs: vec![path("src")],
        outputs: vec![path("src/out")],
        ..Declared::default()
    }
}

/// Scans with `fences` and keeps what it learns. Returns the content and the number of files read.
fn scan(files: &Memory, fences: &mut Vec<u8>) -> (ContentHash, usize) {
    files.reads.set(0);
    let scan = inputs::scan(files, &source(), fences, files.now).unwrap();
    scan.fences
        .into_iter()
        .for_each(|learned| *fences = learned);
    (scan.content, files.reads.get())
}

#[test]
fn a_settled_file_is_read_once() {
    let (mut files, mut fences) = (Memory::with(&[("src/a", "1"), ("src/b", "2")]), Vec::new());
    files.age();
    let (content, reads) = scan(&files, &mut fences);
    assert_eq!((reads, scan(&files, &mut fences)), (2, (content, 0)));
}

#[test]
fn a_rewrite_at_equal_size_within_one_tick_is_seen() {
    // A clock with fractions, and one that counts two seconds at a time.
    for (stamp, later) in [
        (1000 * SECOND + 1, SECOND / 100),
        (1000 * SECOND, SECOND * 19 / 10),
    ] {
        let (mut files, mut fences) = (Memory::with(&[]), Vec::new());
        files.now = stamp;
        files.write("src/a", "old");
        files.now = stamp + later;
        let (old, _) = scan(&files, &mut fences);
        let before = *files.stat_mut("src/a");
        files.now = stamp;
        files.write("src/a", "new");
        assert_eq!(*files.stat_mut("src/a"), before);
        files.age();
        assert_ne!(scan(&files, &mut fences).0, old);
    }
}

#[test]
fn each_piece_of_stat_data_breaks_a_fence() {
    let changes: [fn(&mut autocache_core::base::Stat); 5] = [
        |stat| stat.size += 1,
        |stat| stat.mtime -= 1,
        |stat| stat.ctime = stat.ctime.map(|time| time + 1),
        |stat| stat.inode = Some(999),
        |stat| stat.device = Some(2),
    ];
    for change in changes {
        let (mut files, mut fences) = (Memory::with(&[("src/a", "1")]), Vec::new());
        files.age();
        scan(&files, &mut fences);
        change(files.stat_mut("src/a"));
        assert_eq!(scan(&files, &mut fences).1, 1);
    }
}

#[test]
fn a_file_with_no_ctime_or_from_the_future_is_always_read() {
    let (mut files, mut fences) = (Memory::with(&[("src/a", "1"), ("src/b", "2")]), Vec::new());
    files.age();
    files.stat_mut("src/a").ctime = None;
    files.stat_mut("src/b").mtime += 1000 * SECOND;
    assert_eq!(
        [scan(&files, &mut fences).1, scan(&files, &mut fences).1],
        [2, 2]
    );
}

#[test]
fn any_damage_to_the_document_means_reading_again() {
    let (mut files, mut fences) = (Memory::with(&[("src/a", "1")]), Vec::new());
    files.age();
    let (content, _) = scan(&files, &mut fences);
    for at in 0..fences.len() {
        let mut flipped = fences.clone();
        flipped[at] ^= 1;
        assert_eq!(
            [
                scan(&files, &mut flipped),
                scan(&files, &mut fences[..at].to_vec())
            ],
            [(content, 1); 2]
        );
    }
}

fn large_tree() -> Memory {
    let mut files = Memory::with(&[]);
    (0..210).for_each(|number| files.write(&format!("src/{}/{number}", number % 3), "0"));
    files.age();
    files
}

#[test]
fn a_summary_holds_with_no_reading_and_no_listing_and_only_for_its_own_declaration() {
    let mut files = large_tree();
    let (scan, summary) = summary::scan(&files, &source(), &[], files.now).unwrap();
    let summary = summary.unwrap();
    files.reads.take();
    files.lists.take();
    assert_eq!(
        summary::recall(&files, &source(), &summary, files.now),
        Some(scan.content)
    );
    assert_eq!((files.reads.get(), files.lists.get()), (0, 0));
    let other = Declared {
        outputs: vec![path("src/0")],
        ..source()
    };
    assert_eq!(summary::recall(&files, &other, &summary, files.now), None);

    files.write("src/0/0", "1");
    assert_eq!(
        summary::scan(&files, &source(), &[], files.now).unwrap().1,
        None,
        "a file is too young"
    );
}

#[test]
fn a_summary_lists_a_folder_again_only_if_it_is_young_or_changed() {
    let mut files = large_tree();
    let summarise = |files: &Memory| summary::scan(files, &source(), &[], files.now).unwrap().1;
    let recall = |files: &Memory, summary: &Option<Vec<u8>>| {
        files.reads.take();
        files.lists.take();
        let content = summary::recall(files, &source(), summary.as_ref().unwrap(), files.now);
        (content.is_some(), files.reads.get(), files.lists.get())
    };
    let settled = summarise(&files);
    files.write("src/1/brief", "");
    files.remove("src/1/brief");
    let young = summarise(&files);
    files.age();
    assert_eq!(recall(&files, &settled), (true, 0, 1));
    assert_eq!(recall(&files, &young), (true, 0, 1));
    let renewed = summarise(&files);
    assert_eq!(recall(&files, &renewed), (true, 0, 0));
    files.write("src/0/0", "1");
    files.age();
    assert_eq!(recall(&files, &renewed), (false, 0, 0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, ..crate::seeded() })]

    #[test]
    fn fences_and_summaries_never_change_an_answer(edits in prop::collection::vec((0..5u8, 205..215u8, 0..2u8), 1..12)) {
        let (mut files, mut fences, mut kept) = (large_tree(), Vec::new(), Vec::new());
        for (action, number, text) in [(0, 0, 0)].into_iter().chain(edits) {
            let name = format!("src/{}/{number}", number % 3);
            match action {
                0 | 1 => files.age(),
                2 => files.remove(&name),
                _ => files.write(&name, &text.to_string()),
            }
            let truth = inputs::scan(&files, &source(), &[], files.now).unwrap().content;
            prop_assert!(summary::recall(&files, &source(), &kept, files.now).is_none_or(|content| content == truth));
            prop_assert_eq!(scan(&files, &mut fences).0, truth);
            kept = summary::scan(&files, &source(), &fences, files.now).unwrap().1.unwrap_or(kept);
        }
    }
}
