//! Limits that real files would take too long to reach.

use autocache_core::base::{Cause, Digest, FileResult, Files, Links, MAX_PATHS, Path, Stat};
use autocache_core::check::{Declared, ScanError, inputs, snapshot};
use autocache_core::record::{Labels, Part, Record, Step, label};
use autocache_core::remote::{Scope, Trust, review};

use crate::memory::{Memory, path};

/// Each folder holds one name too many.
struct Crowded(Memory);

impl Files for Crowded {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        assert!(paths.len() <= 1, "the names were looked at");
        self.0.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        vec![Ok(vec![Vec::new(); MAX_PATHS + 1]); paths.len()]
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.0.digest(paths)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.0.read_link(paths)
    }
}

#[test]
fn too_many_inputs_or_outputs_are_refused_before_any_is_looked_at() {
    let files = Crowded(Memory::with(&[("folder/file", "")]));
    let declared = Declared {
        inputs: vec![path("folder")],
        outputs: vec![path("folder")],
        ..Declared::default()
    };
    let reason = Cause::TooManyPaths.about(MAX_PATHS);
    assert_eq!(snapshot::take(&files, &declared), Err(reason.clone()));
    assert_eq!(
        inputs::scan(&files, &declared, &[], 0),
        Err(ScanError::Uncacheable(reason))
    );
}

#[test]
fn a_remote_record_that_names_an_endless_path_is_refused() {
    let scope = Scope {
        trust: Trust::Unsigned,
        compiled: &[],
        store: None,
    };
    let passes = |part: &dyn Fn(String) -> Part, depth: usize| {
        let context = vec![Part::new(label::FRONT_END, "run"), part("a/".repeat(depth))];
        let step = Step::of_context(context);
        review(
            &Record::new(step.key(), step, Labels::default(), 0, 0),
            &scope,
        )
        .is_ok()
    };
    let folder = |path| Part::new(label::FOLDER, path);
    let output = |path| Part::named(label::OPTION, "--out", path);
    assert!(passes(&folder, 2048) && passes(&output, 2048));
    assert!(!passes(&folder, 2049) && !passes(&output, 2049));
}
