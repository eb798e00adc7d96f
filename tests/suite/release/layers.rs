//! A crate's top-level modules form layers, each of which imports only earlier ones. `docs/architecture.md` describes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::guests::workspace;
use xtask::process::Run;

#[test]
fn no_module_imports_a_later_one() {
    for (folder, order) in [
        (
            "core/src",
            "base record check gc verification tools trace front lookup remote page report contract",
        ),
        (
            "host-native/src",
            "clock error waiting platform copy disk store remote settings engine process front checkup digest message library lib",
        ),
    ] {
        let layer = |name: &str| order.split(' ').position(|layer| layer == name);
        let mut grep = Command::new("grep");
        grep.args(["-rE", r"^[^/]*crate::[a-z{]"])
            .current_dir(workspace().join(folder));
        for line in grep.read().unwrap().lines() {
            let own = layer(line.split(['/', '.']).next().unwrap()).expect(line);
            let (_, imports) = line.split_once("crate::").unwrap();
            let names =
                imports
                    .trim_start_matches('{')
                    .split(", ")
                    .take(if imports.starts_with('{') {
                        usize::MAX
                    } else {
                        1
                    });
            for name in names.filter_map(|name| name.split([':', ';', '}']).next()) {
                assert!(layer(name) <= Some(own), "{folder}/{line}");
            }
        }
    }
}

/// The modules that a file imports, each as the path of its file or folder.
fn imports(top: &Path, file: &Path) -> Vec<PathBuf> {
    let source = std::fs::read_to_string(file).unwrap();
    let source = source.split("#[cfg(test)]").next().unwrap();
    let own = module_of(file);
    let mut found = Vec::new();
    for statement in source.split("\nuse ").skip(1) {
        let statement = statement
            .split(';')
            .next()
            .unwrap()
            .replace([' ', '\n'], "");
        let (start, names) = statement.split_once('{').unwrap_or((&statement, ""));
        for name in names.trim_end_matches('}').split(',') {
            let mut module = own.clone();
            for part in format!("{start}{name}").split("::") {
                match part {
                    "crate" => module = top.into(),
                    "super" => _ = module.pop(),
                    _ if module.join(part).is_dir()
                        || module.join(format!("{part}.rs")).is_file() =>
                    {
                        module.push(part)
                    }
                    _ => break,
                }
            }
            found.extend((module != own).then_some(module));
        }
    }
    found
}

fn module_of(file: &Path) -> PathBuf {
    match file.ends_with("mod.rs") {
        true => file.parent().unwrap().into(),
        false => file.with_extension(""),
    }
}

#[test]
fn no_modules_of_the_trace_the_tools_or_the_front_ends_import_each_other() {
    let top = workspace().join("core/src");
    let files = Command::new("find")
        .args(["trace", "tools", "front", "-name", "*.rs"])
        .current_dir(&top)
        .read()
        .unwrap();
    let mut left = BTreeMap::new();
    for file in files.lines().map(|file| top.join(file)) {
        let mut needs = imports(&top, &file);
        // A folder's `mod.rs` needs the modules in it, since it passes their names on.
        if file.ends_with("mod.rs") {
            let inside = file
                .parent()
                .unwrap()
                .read_dir()
                .unwrap()
                .map(|entry| module_of(&entry.unwrap().path()));
            needs.extend(inside.filter(|module| *module != module_of(&file)));
        }
        left.insert(module_of(&file), needs);
    }
    // Whatever is left, once those at either end of every chain of imports are gone, is in a cycle.
    while let Some(end) = (left.iter())
        .find(|(own, needs)| {
            !needs.iter().any(|other| left.contains_key(other))
                || !left.values().flatten().any(|other| other == *own)
        })
        .map(|(own, _)| own.clone())
    {
        left.remove(&end);
    }
    let among = |needs: &[PathBuf]| {
        Vec::from_iter(
            needs
                .iter()
                .filter(|other| left.contains_key(*other))
                .map(|other| other.strip_prefix(&top).unwrap().to_owned()),
        )
    };
    let cycles = Vec::from_iter(
        left.iter()
            .map(|(own, needs)| format!("{} imports {:?}", own.display(), among(needs))),
    );
    assert!(cycles.is_empty(), "{}", cycles.join("\n"));
}
