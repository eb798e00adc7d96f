//! What `--check` finds when it compares a run with the record that would have been a hit.

use std::collections::BTreeMap;

use crate::record::{Artifact, Made, Record, State};
use crate::tools::is_log;

impl Record {
    /// The results that differ between two runs of one step. A known tool's log is no result.
    pub fn differences(&self, other: &Record) -> Vec<String> {
        /// What is at each path after the run. A file counts the same whether it was written or already right.
        fn results(record: &Record) -> BTreeMap<String, State> {
            let mut results = BTreeMap::new();
            for tree in &record.trees {
                let kept = tree
                    .observations()
                    .filter(|kept| matches!(kept.state, State::File { .. }));
                results.extend(kept.map(|kept| (kept.path.to_string(), kept.state)));
                for (path, made) in tree.paths() {
                    let state = match made {
                        Made::File { blob, mode } => State::file(blob.digest, *mode),
                        Made::Link(target) => State::Link(target.clone()),
                        Made::Folder { .. } => continue,
                    };
                    results.insert(path.to_string(), state);
                }
            }
            for Artifact { name, blob, mode } in &record.artifacts {
                results.insert(name.clone(), State::file(blob.digest, *mode));
            }
            results.retain(|path, _| !is_log(path.as_bytes()));
            results
        }
        let (ours, theirs) = (results(self), results(other));
        let changed = ours
            .keys()
            .filter(|path| theirs.get(*path) != ours.get(*path));
        let added = theirs.keys().filter(|path| !ours.contains_key(*path));
        let mut names: Vec<String> = changed.chain(added).cloned().collect();
        names.extend((self.transcript.stdout != other.transcript.stdout).then(|| "stdout".into()));
        names.extend((self.transcript.stderr != other.transcript.stderr).then(|| "stderr".into()));
        names.extend((self.exit() != other.exit()).then(|| "the exit status".into()));
        names
    }
}
