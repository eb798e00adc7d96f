//! The archive of the programs, and the command without the other two.

use xtask::dist;

use super::built;
use crate::harness::{World, assert_holds};

#[test]
fn the_archive_holds_everything_and_works_without_rust() {
    let world = World::new();
    let programs = dist::PROGRAMS.map(|(_, program)| built(program));
    let archive = dist::pack(&programs, &world.path("dist")).unwrap();
    dist::try_out(&archive).unwrap();

    let share = world.top().folder("share");
    let unpack = r#"tar -xzf "$0" --strip-components=2 --wildcards '*/share'"#;
    share.shell(unpack).arg(&archive).succeeds();
    for (file, part) in [
        ("bash-completion/completions/autocache", "--relocatable"),
        ("zsh/site-functions/_autocache", "#compdef autocache"),
        (
            "fish/vendor_completions.d/autocache.fish",
            "complete -c autocache",
        ),
        ("man/man1/autocache.1", r"\-\-relocatable"),
        ("man/man1/autocache.1", r"\-\-max\-memory"),
        ("man/man1/autocache.1", "AUTO_CACHE_MAX_SIZE"),
        ("man/man1/autocache.1", "AUTO_CACHE_SIGNING_KEY"),
        ("doc/autocache/LICENSE-MIT", "Permission is hereby granted"),
        ("doc/autocache/LICENSE-APACHE", "Version 2.0"),
        ("doc/autocache/LICENSE-THIRD-PARTY", "\nwasmtime v"),
        ("doc/autocache/LICENSE-THIRD-PARTY", "\nring v"),
        (
            "doc/autocache/LICENSE-THIRD-PARTY",
            "For Zstandard software",
        ),
        ("doc/autocache/docs/reference/settings.md", "AUTO_CACHE_DIR"),
    ] {
        assert_holds(&share.read(file), part);
    }
}

#[test]
fn the_command_alone_says_how_to_get_a_program_that_it_lacks() {
    let world = World::new();
    let alone = world.top().folder("alone");
    alone.call("cp").arg(built("autocache")).arg(".").succeeds();
    for (words, program) in [
        ("plugin tool.wasm", "autocache-wasi"),
        ("keygen secret.key", "autocache-remote"),
    ] {
        let call = alone.call(alone.path("autocache")).words(words);
        let message = call.env("PATH", alone.path("")).exits(2).err();
        assert_holds(&message, &format!("cannot start {program}"));
        assert_holds(&message, "install");
    }
}
