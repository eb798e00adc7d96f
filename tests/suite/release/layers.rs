//! A crate's top-level modules form layers, each of which imports only earlier ones. `docs/architecture.md` describes them.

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
            "clock error waiting platform copy disk store remote settings engine process front digest message library lib",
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
