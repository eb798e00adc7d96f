//! What installers note in a project for their own use, and which is new at every install.

use crate::base::Path;
use crate::base::pattern::matches;

/// A file's folder and name, and the starts of the lines in it that say nothing about what is installed.
#[rustfmt::skip]
const FILES: [(&str, &str, &[&str]); 4] = [
    ("node_modules", ".modules.yaml", &["prunedAt:", "\"prunedAt\":", "storeDir:", "\"storeDir\":"]),
    ("node_modules", ".pnpm-workspace-state*.json", &["\"lastValidatedTimestamp\":", "\"recordedAtNs\":"]),
    // A script's hash there is of a text with the environment's path in it. A step that uses the script observes it.
    ("*.dist-info", "RECORD", &["../../../bin/"]),
    (".venv", "pyvenv.cfg", &["prompt ="]),
];

fn line_starts(path: &Path) -> Option<&'static [&'static str]> {
    let is_it = |(folder, name, _): &&(&str, &str, _)| {
        matches(name.as_bytes(), path.name())
            && (path.parent()).is_some_and(|it| matches(folder.as_bytes(), it.name()))
    };
    FILES.iter().find(is_it).map(|(.., starts)| *starts)
}

pub(crate) fn has_bookkeeping(path: &Path) -> bool {
    line_starts(path).is_some()
}

/// The text of the file at `path` without those lines.
pub(crate) fn without_bookkeeping(path: &Path, text: Vec<u8>) -> Vec<u8> {
    let Some(starts) = line_starts(path) else {
        return text;
    };
    let counts = |line: &&[u8]| {
        let line = line.trim_ascii_start();
        // A file that is all one line has more in it.
        line.len() > 300
            || !starts
                .iter()
                .any(|start| line.starts_with(start.as_bytes()))
    };
    let lines = text.split_inclusive(|&byte| byte == b'\n').filter(counts);
    Vec::from_iter(lines).concat()
}
