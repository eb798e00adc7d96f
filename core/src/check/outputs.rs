//! What a run did to its declared outputs, and how to do the same again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::Declared;
use super::fence::{Fence, Reader};
use super::inputs;
use super::observations::broken;
use super::snapshot::{Snapshot, SnapshotEntry};
use crate::base::{Cause, Files, Kind, Links, Path, Reason, Stat, unreadable};
use crate::record::{Blob, Made, Observation, Output, OutputTree, Record, RestorePlan, State};

/// Compares the outputs now with the `baseline` from before the run. `umask` is the step's.
pub fn settle(
    files: &dyn Files,
    declared: &Declared,
    baseline: &[Snapshot],
    umask: u32,
) -> Result<Vec<OutputTree>, Reason> {
    let stats = files.stat_all(&declared.outputs, Links::Keep);
    if let Some(missing) = stats.iter().position(Result::is_err) {
        return Err(Cause::OutputMissing.about(&declared.outputs[missing]));
    }
    let settle_one = |before: &Snapshot| {
        let after = Snapshot::take(files, before.named.clone(), declared.store.as_ref())?;
        if after.link.is_some() && after.link == before.link && after.base == before.base {
            Ok(OutputTree {
                through_link: true,
                ..compare(files, before, &after, umask)?
            })
        } else {
            compare(files, &before.unfollowed(), &after.unfollowed(), umask)
        }
    };
    baseline.iter().map(settle_one).collect()
}

fn compare(
    files: &dyn Files,
    before: &Snapshot,
    after: &Snapshot,
    umask: u32,
) -> Result<OutputTree, Reason> {
    if after.found.is_empty() {
        return Err(Cause::OutputMissing.about(&after.named));
    }
    let [was, is] = [before, after].map(|snapshot| {
        FxHashMap::from_iter(snapshot.found.iter().map(|found| (&found.path, found)))
    });
    let kind_and_mode = |found: &SnapshotEntry| (found.stat.kind, found.stat.mode);
    let gone = before.found.iter().rev().filter(|old| {
        is.get(&old.path)
            .is_none_or(|new| kind_and_mode(new) != kind_and_mode(old))
    });
    let deletions = gone.map(SnapshotEntry::deletion).collect();
    let mut tree = OutputTree {
        named: after.named.clone(),
        deletions,
        ..OutputTree::default()
    };

    let regular = after.found.iter().filter(|found| found.stat.is_file());
    let to_read: Vec<Path> = regular.map(|found| after.base.join(&found.path)).collect();
    let mut digests = files.digest(&to_read.iter().collect::<Vec<_>>());
    // Children first, so that a folder knows whether the run wrote under it.
    let mut written_in: FxHashSet<Path> = FxHashSet::from_iter([Path::default()]);
    for SnapshotEntry { path, stat, .. } in after.found.iter().rev() {
        let shown = after.named.join(path);
        let old = was.get(path).copied();
        let old = old.filter(|old| old.stat.may_be_same_file(stat));
        let (made, kept) = match stat.kind {
            Kind::File if let Some(digest) = digests.pop() => {
                let blob = Blob {
                    digest: digest.map_err(unreadable(&shown))?,
                    size: stat.size,
                };
                file_effect(old, stat, blob, umask)
            }
            Kind::Folder => folder_effect(old, stat, written_in.contains(path), umask),
            // The run may have read or written through a link that it left alone.
            Kind::Link if old.is_some_and(|old| old.stat == *stat) => {
                let content = inputs::tree(&mut Reader::new(files, &[], 0), &shown)?;
                (None, Some(State::Tree(content)))
            }
            Kind::Link => {
                let target = files.read_link_one(&after.base.join(path));
                (Some(Made::Link(target.map_err(unreadable(&shown))?)), None)
            }
            Kind::File | Kind::Special => return Err(Cause::SpecialFile.about(shown)),
        };
        if let Some(made) = made {
            written_in.extend(path.parent());
            tree.outputs.push(Output::new(path.clone(), made));
        }
        tree.kept
            .extend(kept.map(|state| Observation::new(path.clone(), state)));
    }
    tree.outputs.reverse();
    tree.kept.reverse();
    // The run may have chosen what to delete by its bytes, so a hit deletes no other.
    for old in &before.found {
        if let Some(digest) = old.digest
            && !is.contains_key(&old.path)
        {
            tree.kept
                .push(Observation::new(old.path.clone(), State::Deletable(digest)));
        }
    }
    Ok(tree)
}

/// What a run made at one path, and what it relied on finding there.
type Effect = (Option<Made>, Option<State>);

fn file_effect(old: Option<&SnapshotEntry>, stat: &Stat, blob: Blob, umask: u32) -> Effect {
    let made = Some(Made::File {
        blob,
        mode: stat.mode,
    });
    let Some(old) = old else {
        return (made, None);
    };
    let same_bytes = (old.stat.size, old.stat.mtime) == (stat.size, stat.mtime)
        && old.digest.is_none_or(|digest| digest == blob.digest);
    if !same_bytes {
        return (made, inherited_mode(&old.stat, stat, 0o666 & !umask));
    }
    // If only its mode or ctime changed, the run may not have written these bytes, so a hit needs them to be there.
    let touched = Fence::of(&old.stat) != Fence::of(stat) || old.stat.mode != stat.mode;
    let kept = State::file(blob.digest, old.stat.mode);
    (made.filter(|_| touched), Some(kept))
}

fn folder_effect(old: Option<&SnapshotEntry>, stat: &Stat, written_in: bool, umask: u32) -> Effect {
    let made = |mode| Some(Made::Folder { mode });
    match old.filter(|old| old.stat.mode == stat.mode) {
        None => (made(Some(stat.mode)), None),
        Some(old) if written_in => (made(None), inherited_mode(&old.stat, stat, 0o777 & !umask)),
        Some(old) => (
            made(None).filter(|_| old.stat.mtime != stat.mtime),
            Some(State::Mode(stat.mode)),
        ),
    }
}

/// Writing in place keeps a mode. Unless it is the `usual` one, nothing shows whether the run would have set it.
fn inherited_mode(old: &Stat, new: &Stat, usual: u32) -> Option<State> {
    (old.mode == new.mode && new.mode != usual).then_some(State::Mode(new.mode))
}

impl OutputTree {
    /// Plans a restore over what is in `snapshot`. Fails if that includes something that the stored run did not meet.
    pub(crate) fn plan(&self, snapshot: &Snapshot) -> Result<RestorePlan, Reason> {
        let unfollowed =
            (snapshot.link.is_some() && !self.through_link).then(|| snapshot.unfollowed());
        let snapshot = unfollowed.as_ref().unwrap_or(snapshot);
        let mut known: FxHashMap<&Path, Kind> = FxHashMap::default();
        known.extend(self.kept.iter().filter_map(|kept| match kept.state {
            State::Deletable(_) => None,
            State::File { .. } => Some((&kept.path, Kind::File)),
            State::Tree(_) => Some((&kept.path, Kind::Link)),
            _ => Some((&kept.path, Kind::Folder)),
        }));
        let mut modes = FxHashMap::default();
        for Output { path, made, .. } in &self.outputs {
            known.insert(path, made.kind());
            modes.extend(made.mode().map(|mode| (path, mode)));
        }
        let deleted =
            FxHashSet::from_iter(self.deletions.iter().map(|gone| (&gone.path, gone.kind)));
        let mut deletions = Vec::new();
        for found @ SnapshotEntry { path, stat, .. } in snapshot.found.iter().rev() {
            match known.get(path) {
                Some(kind) if *kind == stat.kind => {
                    // A step that writes in place would keep this mode. A read-only file may be our own hard link.
                    let fits = |mode: &u32| {
                        stat.mode == *mode || stat.kind == Kind::File && stat.mode == mode & !0o222
                    };
                    if !modes.get(path).is_none_or(fits) && !deleted.contains(&(path, stat.kind)) {
                        return Err(Cause::ModeChanged
                            .about(self.named.join(path))
                            .because("the output already exists with another mode, which the step might keep"));
                    }
                }
                _ if deleted.contains(&(path, stat.kind)) => deletions.push(found.deletion()),
                Some(_) => return Err(Cause::OutputKindChanged.about(self.named.join(path))),
                None => return Err(Cause::UnknownOutput.about(self.named.join(path))),
            }
        }
        Ok(RestorePlan {
            base: snapshot.base.clone(),
            deletions,
            outputs: self.outputs.clone(),
        })
    }
}

/// Plans the restore of a record whose outputs were declared, if it fits what is at those `outputs` now.
pub(crate) fn check(
    reader: &mut Reader,
    record: &Record,
    outputs: &[Snapshot],
) -> Result<Vec<RestorePlan>, Vec<Reason>> {
    let trees = record.trees.iter();
    let named = trees.clone().map(|tree| &tree.named);
    if !named.eq(outputs.iter().map(|snapshot| &snapshot.named)) {
        return Err(vec![
            Cause::Damaged.reason().because("it names other outputs"),
        ]);
    }
    let plans = trees.clone().zip(outputs).map(|(tree, now)| tree.plan(now));
    let plans = Result::from_iter(plans).map_err(|reason| vec![reason])?;
    let mut reasons = broken(reader, &record.observations);
    let why = "it was already in an output folder when the stored run started, so the result depends on it";
    let kept = Vec::from_iter(trees.flat_map(OutputTree::observations));
    for reason in broken(reader, &kept) {
        reasons.push(reason.because(why));
    }
    if reasons.is_empty() {
        Ok(plans)
    } else {
        Err(reasons)
    }
}
