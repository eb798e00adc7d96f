//! Snapshots of all that is public. After a release, a line may be added, but none changed or taken away.
//!
//! `cargo xtask snapshots` rewrites them.

mod json;
mod released;
mod rust;

use std::fs;

use xtask::guests::workspace;
use xtask::help;

use super::built;

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn the_help() {
    let pages = help::pages(&built("autocache")).unwrap();
    let page = |page: &help::Page| format!("$ {} --help\n{}\n", page.command, page.text);
    let text: String = pages.iter().map(page).collect();
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    assert_snapshot("help", &lines.join("\n"));
}

#[test]
fn the_wit() {
    let files = fs::read_dir(workspace().join("wit")).unwrap();
    let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    files.sort();
    let mut lines = Vec::new();
    for file in files {
        lines.push(format!("// {}", file.file_name().unwrap().display()));
        let text = fs::read_to_string(file).unwrap();
        let code = text.lines().filter_map(|line| line.split("//").next());
        lines.extend(code.map(|line| line.trim_end().to_owned()));
    }
    lines.retain(|line| !line.is_empty());
    assert_snapshot("wit", &lines.join("\n"));
}
