//! The races that a real file system's clock is too fine to show.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::*;
use crate::base::{
    Cause, Digest, FileError, FileResult, Files, Kind, Links, Location, Path, Reason, Stat,
};
use crate::check::Reader;
use crate::record::State;

/// Every file's times, and the moment at which a step starts.
const NOW: i64 = 1_000_000_001;

/// The folder `/r` on a file system whose clock never moves.
#[derive(Default)]
struct Frozen(RefCell<BTreeMap<Path, &'static str>>);

impl Frozen {
    fn write(&self, name: &str, text: &'static str) {
        self.0.borrow_mut().insert(Path::new("/r").join(name), text);
    }

    fn text(&self, path: &Path) -> FileResult<&'static str> {
        let path = if path.is_absolute() {
            path.clone()
        } else {
            Path::new("/r").join(path)
        };
        self.0.borrow().get(&path).copied().ok_or(FileError::Absent)
    }
}

impl Files for Frozen {
    fn stat(&self, paths: &[&Path], _: Links) -> Vec<FileResult<Stat>> {
        let stat = |path: &&Path| {
            let (kind, size) = match path.as_bytes() {
                b"/" | b"/r" => (Kind::Folder, 0),
                _ => (Kind::File, self.text(path)?.len() as u64),
            };
            Ok(Stat {
                kind,
                mode: 0o644,
                size,
                mtime: NOW,
                ctime: Some(NOW),
                birth: None,
                inode: None,
                device: None,
            })
        };
        paths.iter().map(stat).collect()
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        paths
            .iter()
            .map(|path| self.text(path).map(Digest::of))
            .collect()
    }

    fn list(&self, _: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        unreachable!("no test lists a folder")
    }

    fn read_link(&self, _: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        unreachable!("there are no links")
    }
}

/// Runs a step that does `act` to a file that holds "one" at first and `last` at the end.
fn trace(act: Act, last: &'static str) -> Result<Findings, Reason> {
    let files = Frozen::default();
    files.write("a", "one");
    let root = Path::new("/r");
    let location = Location {
        root: root.clone(),
        folder: root,
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
    };
    let mut log = AccessLog::new(&files, location, NOW);
    log.access(&files, Request::known(b"a", Follow::Yes), act);
    files.write("a", last);
    let scope = Scope {
        writes: Writes::Root(&[]),
        store: None,
        umask: 0o22,
        is_keyed: &|_| false,
        is_dated: &|_| false,
    };
    log.close(&mut Reader::new(&files, &[], NOW), &scope)
}

#[test]
fn an_input_rewritten_within_one_tick_is_noticed() {
    assert!(trace(Act::Read, "one").is_ok());
    assert!(
        trace(Act::Read, "two")
            .unwrap_err()
            .is(Cause::InputDisturbed)
    );
}

#[test]
fn an_output_rewritten_within_one_tick_is_still_an_output() {
    for act in [
        Act::Overwrite {
            creates: Some(0o666),
        },
        Act::Alter,
    ] {
        assert_eq!(trace(act, "two").unwrap().trees[0].named, Path::new("a"));
    }
}

#[test]
fn an_edit_in_location_depends_on_the_bytes_before_it() {
    let observations = trace(Act::Append, "one more").unwrap().observations;
    let states: Vec<State> = observations
        .into_iter()
        .map(|observation| observation.state)
        .collect();
    assert_eq!(
        states,
        [State::File {
            digest: Digest::of("one"),
            mode: 0o644
        }]
    );
}
