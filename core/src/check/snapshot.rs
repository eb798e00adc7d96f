//! What lies at a step's declared outputs at one moment.

use serde::{Deserialize, Serialize};

use super::declared::{Declared, children, outermost, with_stats};
use super::fence::Fence;
use crate::base::{
    Cause, Digest, Files, Kind, Links, MAX_LINKS, Path, Reason, Stat, check_path_count, present,
    unreadable,
};
use crate::record::Deletion;

/// What lies at and under one path that the user named.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub named: Path,
    /// The named path's own stat data, when it is a link.
    pub link: Option<Stat>,
    /// Where the named path leads. No link under it is followed.
    pub base: Path,
    /// Parents come before their children.
    pub found: Vec<SnapshotEntry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotEntry {
    /// Relative to the base, which is itself the empty path.
    pub path: Path,
    pub stat: Stat,
    /// Set by [`baseline`] for a file that the run may delete, and for one so young that a write might not move its times.
    pub digest: Option<Digest>,
}

impl SnapshotEntry {
    fn new(path: Path, stat: Stat) -> Self {
        Self {
            path,
            stat,
            digest: None,
        }
    }

    pub(super) fn deletion(&self) -> Deletion {
        Deletion {
            path: self.path.clone(),
            kind: self.stat.kind,
        }
    }
}

/// Takes a snapshot of each declared output, to see whether a record fits them.
pub fn take(files: &dyn Files, declared: &Declared) -> Result<Vec<Snapshot>, Reason> {
    outermost(&declared.outputs)
        .into_iter()
        .map(|named| Snapshot::take(files, named, declared.store.as_ref()))
        .collect()
}

/// Takes the snapshots just before a run, so that a later comparison shows what the run wrote.
pub fn baseline(files: &dyn Files, declared: &Declared, now: i64) -> Result<Vec<Snapshot>, Reason> {
    let mut snapshots = take(files, declared)?;
    for Snapshot { base, found, .. } in &mut snapshots {
        let mut wanted = Vec::from_iter(found.iter_mut().filter(|found| found.stat.is_file()));
        wanted.retain(|found| !found.path.is_empty() || !Fence::of(&found.stat).is_settled(now));
        let paths: Vec<Path> = wanted.iter().map(|found| base.join(&found.path)).collect();
        let digests = files.digest(&Vec::from_iter(&paths));
        for (found, digest) in wanted.into_iter().zip(digests) {
            found.digest = digest.ok();
        }
    }
    Ok(snapshots)
}

impl Snapshot {
    pub(crate) fn take(
        files: &dyn Files,
        named: Path,
        store: Option<&Path>,
    ) -> Result<Self, Reason> {
        let mut snapshot = Self {
            base: named.clone(),
            named,
            link: None,
            found: Vec::new(),
        };
        let Some(stat) = snapshot.resolve(files)? else {
            return Ok(snapshot);
        };
        let mut level = vec![(snapshot.base.clone(), stat)];
        while !level.is_empty() {
            check_path_count(snapshot.found.len() + level.len())?;
            let mut folders = Vec::new();
            for (path, stat) in level {
                let relative = path.as_bytes()[snapshot.base.as_bytes().len()..].to_vec();
                let relative = Path::new(relative.strip_prefix(b"/").unwrap_or(&relative));
                snapshot.found.push(SnapshotEntry::new(relative, stat));
                folders.extend((stat.kind == Kind::Folder).then_some(path));
            }
            let mut children = children(files, &folders)?;
            children.retain(|child| Some(child) != store);
            level = with_stats(files, children)?;
        }
        Ok(snapshot)
    }

    /// Moves the base along the links at the named path, and returns what is there.
    fn resolve(&mut self, files: &dyn Files) -> Result<Option<Stat>, Reason> {
        for _ in 0..=MAX_LINKS {
            let failed = &unreadable(&self.named);
            match present(files.stat_one(&self.base, Links::Keep)).map_err(failed)? {
                Some(stat) if stat.kind == Kind::Link => {
                    self.link.get_or_insert(stat);
                    let target = Path::new(files.read_link_one(&self.base).map_err(failed)?);
                    let start = if target.is_absolute() {
                        Path::new("/")
                    } else {
                        self.base.parent().unwrap_or_default()
                    };
                    self.base = start.join_all(target.parts());
                }
                other => return Ok(other),
            }
        }
        Err(Cause::Unreadable
            .about(&self.named)
            .because("too many levels of links"))
    }

    /// This snapshot for a step that replaces a link at the named path instead of writing through it.
    pub(crate) fn unfollowed(&self) -> Self {
        let Some(stat) = self.link else {
            return self.clone();
        };

        Self {
            named: self.named.clone(),
            link: None,
            base: self.named.clone(),
            found: vec![SnapshotEntry::new(Path::default(), stat)],
        }
    }
}
