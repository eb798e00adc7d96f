//! What a run did to its declared outputs, and how to do the same again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::Declared;
use super::fence::{Fence, Reader};
use super::inputs;
use super::observations::broken;
use super::snapshot::{Snapshot, SnapshotEntry};
use crate::base::{Cause, Files, Kind, Links, Path, Reason, Stat, unreadable};
use crate::record::{
    Blob, Deletion, Made, Observation, Output, OutputTree, Record, RestorePlan, State,
};

/// Compares the outputs now with the `baseline` from before the run. `umask` is the step's.
pub fn settle(
    files: &dyn Files,
    declared: &Declared,
    baseline: &[Snapshot],
    umask: u32,
) -> Result<Vec<OutputTree>, Reason> {
    let stats = files.stat(&declared.outputs.iter().collect::<Vec<_>>(), Links::Keep);
    if let Some((missing, _)) = declared
        .outputs
        .iter()
        .zip(stats)
        .find(|(_, stat)| stat.is_err())
    {
        return Err(Cause::OutputMissing.about(missing));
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
    let was: FxHashMap<&Path, &SnapshotEntry> = before
        .found
        .iter()
        .map(|found| (&found.path, found))
        .collect();
    let is: FxHashSet<(&Path, Kind)> = after
        .found
        .iter()
        .map(|found| (&found.path, found.stat.kind))
        .collect();
    let modes: FxHashMap<&Path, u32> = after
        .found
        .iter()
        .map(|found| (&found.path, found.stat.mode))
        .collect();
    let gone = before.found.iter().rev().filter(|found| {
        !is.contains(&(&found.path, found.stat.kind))
            || modes.get(&found.path) != Some(&found.stat.mode)
    });
    let deletions = gone
        .map(|found| Deletion {
            path: found.path.clone(),
            kind: found.stat.kind,
        })
        .collect();
    let mut tree = OutputTree {
        named: after.named.clone(),
        deletions,
        ..OutputTree::default()
    };

    let regular = after
        .found
        .iter()
        .filter(|found| found.stat.kind == Kind::File);
    let to_read: Vec<Path> = regular.map(|found| after.base.join(&found.path)).collect();
    let mut digests = files.digest(&to_read.iter().collect::<Vec<_>>());
    // Children first, so that a folder knows whether the run wrote beneath it.
    let mut written_in: FxHashSet<Path> = FxHashSet::from_iter([Path::default()]);
    for SnapshotEntry { path, stat, .. } in after.found.iter().rev() {
        let shown = after.named.join(path);
        let old = was
            .get(path)
            .copied()
            .filter(|old| old.stat.may_be_same_file(stat));
        let effect = match stat.kind {
            Kind::File if let Some(digest) = digests.pop() => {
                let blob = Blob {
                    digest: digest.map_err(|error| unreadable(&shown, error))?,
                    size: stat.size,
                };
                file_effect(old, stat, blob, umask)
            }
            Kind::Folder => folder_effect(old, stat, written_in.contains(path), umask),
            // The run may have read or written through a link that it left alone.
            Kind::Link if old.is_some_and(|old| old.stat == *stat) => Effect {
                made: None,
                kept: Some(State::Tree(inputs::tree(
                    &mut Reader::new(files, &[], 0),
                    &shown,
                )?)),
            },
            Kind::Link => {
                let target = files
                    .read_link_one(&after.base.join(path))
                    .map_err(|error| unreadable(&shown, error))?;
                Effect {
                    made: Some(Made::Link(target)),
                    kept: None,
                }
            }
            Kind::File | Kind::Special => return Err(Cause::SpecialFile.about(shown)),
        };
        if let Some(made) = effect.made {
            written_in.extend(path.parent());
            tree.outputs.push(Output {
                path: path.clone(),
                made,
            });
        }
        tree.kept.extend(effect.kept.map(|state| Observation {
            path: path.clone(),
            state,
        }));
    }
    tree.outputs.reverse();
    tree.kept.reverse();
    // The run may have chosen what to delete by its bytes, so a hit deletes no other.
    for found in before
        .found
        .iter()
        .filter(|found| !modes.contains_key(&found.path))
    {
        tree.kept.extend(found.digest.map(|digest| Observation {
            path: found.path.clone(),
            state: State::Deletable(digest),
        }));
    }
    Ok(tree)
}

/// What a run made at one path, and what it relied on finding there.
struct Effect {
    made: Option<Made>,
    kept: Option<State>,
}

fn file_effect(old: Option<&SnapshotEntry>, stat: &Stat, blob: Blob, umask: u32) -> Effect {
    let made = Some(Made::File {
        blob,
        mode: stat.mode,
    });
    let Some(old) = old else {
        return Effect { made, kept: None };
    };
    let same_bytes = (old.stat.size, old.stat.mtime) == (stat.size, stat.mtime)
        && old.digest.is_none_or(|digest| digest == blob.digest);
    if !same_bytes {
        return Effect {
            made,
            kept: inherited_mode(&old.stat, stat, 0o666 & !umask),
        };
    }
    // With only its mode or ctime moved, the file's bytes may well be someone else's.
    let touched = Fence::of(&old.stat) != Fence::of(stat) || old.stat.mode != stat.mode;
    Effect {
        made: made.filter(|_| touched),
        kept: Some(State::File {
            digest: blob.digest,
            mode: old.stat.mode,
        }),
    }
}

fn folder_effect(old: Option<&SnapshotEntry>, stat: &Stat, written_in: bool, umask: u32) -> Effect {
    match old.filter(|old| old.stat.mode == stat.mode) {
        None => Effect {
            made: Some(Made::Folder {
                mode: Some(stat.mode),
            }),
            kept: None,
        },
        Some(old) if written_in => Effect {
            made: Some(Made::Folder { mode: None }),
            kept: inherited_mode(&old.stat, stat, 0o777 & !umask),
        },
        Some(_) => Effect {
            made: None,
            kept: Some(State::Mode(stat.mode)),
        },
    }
}

/// Writing in place keeps a mode. Unless it is the `usual` one, nothing shows whether the run would have set it.
fn inherited_mode(old: &Stat, new: &Stat, usual: u32) -> Option<State> {
    (old.mode == new.mode && new.mode != usual).then_some(State::Mode(new.mode))
}

impl OutputTree {
    /// Plans a restore over what `survey` found, unless it found something that this run did not meet.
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
        known.extend(
            self.outputs
                .iter()
                .map(|output| (&output.path, output.made.kind())),
        );
        let deleted: FxHashSet<(&Path, Kind)> = self
            .deletions
            .iter()
            .map(|gone| (&gone.path, gone.kind))
            .collect();
        let modes: FxHashMap<&Path, u32> = self
            .outputs
            .iter()
            .filter_map(|output| Some((&output.path, output.made.mode()?)))
            .collect();
        let mut deletions = Vec::new();
        for SnapshotEntry { path, stat, .. } in snapshot.found.iter().rev() {
            match known.get(path) {
                Some(kind) if *kind == stat.kind => {
                    // A step that writes in place would keep this mode. A read-only file may be our own hard link.
                    let fits = |mode: &u32| {
                        stat.mode == *mode || stat.kind == Kind::File && stat.mode == mode & !0o222
                    };
                    if !modes.get(path).is_none_or(fits) && !deleted.contains(&(path, stat.kind)) {
                        return Err(Cause::ModeChanged
                            .about(self.named.join(path))
                            .because("the step may keep an output's mode"));
                    }
                }
                _ if deleted.contains(&(path, stat.kind)) => deletions.push(Deletion {
                    path: path.clone(),
                    kind: stat.kind,
                }),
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
    if !record
        .trees
        .iter()
        .map(|tree| &tree.named)
        .eq(outputs.iter().map(|snapshot| &snapshot.named))
    {
        return Err(vec![
            Cause::Damaged.reason().because("it names other outputs"),
        ]);
    }
    let plans: Result<Vec<_>, _> = record
        .trees
        .iter()
        .zip(outputs)
        .map(|(tree, snapshot)| tree.plan(snapshot))
        .collect();
    let plans = plans.map_err(|reason| vec![reason])?;
    let mut reasons = broken(reader, &record.observations);
    let kept: Vec<Observation> = record
        .trees
        .iter()
        .flat_map(OutputTree::observations)
        .collect();
    let note =
        "the stored run found it among its outputs, and kept it, kept its mode or deleted it";
    reasons.extend(
        broken(reader, &kept)
            .into_iter()
            .map(|reason| reason.because(note)),
    );
    if reasons.is_empty() {
        Ok(plans)
    } else {
        Err(reasons)
    }
}
