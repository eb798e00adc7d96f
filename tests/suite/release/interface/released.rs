//! Holds the snapshots to those of each release, so that rewriting them cannot hide a break.

use std::path::Path;

use crate::harness::World;
use crate::release::{here, keep_if_asked, kept};

const FIXTURES: &str = "interface/fixtures";

#[test]
fn every_released_line_is_still_there() {
    kept(FIXTURES).for_each(|fixture| check(&fixture));
}

#[test]
fn the_snapshots_would_do_as_a_fixture() {
    let world = World::new();
    let pack = r#"tar --owner=0 --group=0 --numeric-owner -czf fixture.tar.gz -C "$0" snapshots"#;
    world.top().shell(pack).arg(here("interface")).succeeds();
    check(&world.path("fixture.tar.gz"));
    keep_if_asked(&world.path("fixture.tar.gz"), FIXTURES, "");
}

/// Spaces do not count, because a longer option moves the column in which the help describes the others.
fn check(fixture: &Path) {
    let world = World::new();
    let top = world.top();
    top.call("tar").arg("-xzf").arg(fixture).succeeds();
    let compare = r#"diff -rb --minimal snapshots "$0" >differences || test $? = 1"#;
    top.shell(compare)
        .arg(here("interface/snapshots"))
        .succeeds();
    let differences = top.read("differences");
    let is_loss = |line: &&str| line.starts_with('<') || line.starts_with("Only in snapshots");
    let lost = Vec::from_iter(differences.lines().filter(is_loss));
    assert_eq!(lost, [""; 0], "{}", fixture.display());
}
