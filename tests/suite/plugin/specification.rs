//! The calls that WASI preview 1 refuses.

use super::{probe, warm_world};

#[test]
fn a_call_that_the_specification_refuses_fails_and_changes_nothing() {
    let world = warm_world();
    let app = world.checkout("app");
    app.sh(
        "mkdir -p out/folder; touch out/file; ln -s folder out/link; ln -s nowhere out/dangling",
    );
    let before = app.tree();
    let cases = [
        ("misuse seek-folder", "BADF"),
        ("misuse tell-folder", "BADF"),
        ("misuse allocate-folder", "BADF"),
        ("misuse write-folder", "ISDIR"),
        ("misuse climb", "PERM"),
        ("misuse seek-too-far", "INVAL"),
        ("misuse both-times", "INVAL"),
        ("misuse both-times-by-path", "INVAL"),
        ("misuse open-flags", "INVAL"),
        ("misuse descriptor-flags", "INVAL"),
        ("misuse shut-closed", "BADF"),
        ("misuse shut-file", "NOTSOCK"),
        ("ln file out/target/", "NOENT"),
        ("rmdir out/link/", "NOTDIR"),
        ("mv out/link/ out/moved", "NOTDIR"),
        ("mkdir out/dangling/", "NOTDIR"),
    ];
    let orders = cases.map(|(order, _)| order).join("; ");
    let expected = cases.map(|(order, errno)| format!("{order}: {errno}\n"));
    assert_eq!(probe(&app, "--out out", &orders).miss(), expected.concat());
    app.tree().assert_same_as(&before);
}
