//! Keeping a checkout's path out of keys and records.

use autocache_core::base::{Location, show};
use proptest::prelude::*;

use crate::memory::path;

fn location(folder: &str) -> Location {
    Location {
        root: path("/src/app"),
        folder: path(folder),
        root_aliases: vec![path("/link")],
        folder_aliases: Vec::new(),
    }
}

#[test]
fn only_a_path_that_starts_with_the_root_is_marked() {
    for (argument, marked) in [
        ("/src/app", "<root>"),
        ("-I/src/app/include", "-I<root>/include"),
        ("--map=/src/app=.", "--map=<root>=."),
        ("cat /link/a >/src/app/b", "cat <root>/a ><root>/b"),
        ("/build/x.o", "<folder>/x.o"),
        ("/src/apple", "/src/apple"),
        ("/mnt/src/app/a", "/mnt/src/app/a"),
        ("../src/app", "../src/app"),
    ] {
        assert_eq!(show(&location("/build").mark(argument.as_bytes())), marked);
    }
}

#[test]
fn a_written_path_is_located_without_guessing_at_links() {
    for (folder, written, located) in [
        ("/src/app/lib", "./a//b/", "lib/a/b"),
        ("/src/app/lib", "../a", "a"),
        ("/src/app/lib", "../../a", "../a"),
        ("/src/app/lib", "maybe-link/../a", "lib/maybe-link/../a"),
        ("/src/app/lib", "/link/a", "a"),
        ("/src/app/lib", "/usr/include", "/usr/include"),
        ("/build", "../a", "<folder>/../a"),
    ] {
        assert_eq!(
            location(folder).locate(written.as_bytes()).to_string(),
            located
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_root_is_found_however_the_bytes_are_split(text in "(/src/ap|/src/app|x|/lin){0,6}", size in 1..12usize) {
        let mut search = location("/src/app").search();
        text.as_bytes().chunks(size).for_each(|piece| search.feed(piece));
        prop_assert_eq!(search.found(), text.contains("/src/app"));
    }
}
