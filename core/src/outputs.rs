//! What a run did to its declared outputs, and how to do the same again.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::fence::{Fence, Reader};
use crate::files::{Files, Kind, Links, Stat};
use crate::inputs::{self, Declared};
use crate::observation::{Observation, State};
use crate::path::Path;
use crate::reason::{Cause, Reason, unreadable};
use crate::record::Blob;
use crate::survey::{Found, Survey};

/// What one run did at and beneath one named path. The paths inside are relative to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputTree {
    pub named: Path,
    /// The named path was the user's own link, and the run wrote through it.
    pub through_link: bool,
    /// Parents come before their children.
    pub outputs: Vec<Output>,
    /// Children come before their parents. An output is here too if the run replaced the mode that it found.
    pub deletions: Vec<Deletion>,
    /// What the run left alone or inherited. It has to be there for a hit.
    pub kept: Vec<Observation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub path: Path,
    pub made: Made,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Made {
    File {
        blob: Blob,
        mode: u32,
    },
    Link(#[serde(with = "serde_bytes")] Vec<u8>),
    /// With no mode, the run used a folder that was there: one that is there now keeps its own.
    Folder {
        mode: Option<u32>,
    },
}

impl Made {
    /// The mode that a restore sets.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => Some(*mode),
            Self::Link(_) => None,
            Self::Folder { mode } => *mode,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::File { .. } => Kind::File,
            Self::Link(_) => Kind::Link,
            Self::Folder { .. } => Kind::Folder,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deletion {
    pub path: Path,
    pub kind: Kind,
}

/// What a host does beneath one path to repeat a run: the deletions, then the outputs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestorePlan {
    pub base: Path,
    pub deletions: Vec<Deletion>,
    pub outputs: Vec<Output>,
}

/// Compares the outputs now with the `baseline` from before the run. `umask` is the step's.
pub fn settle(
    files: &dyn Files,
    declared: &Declared,
    baseline: &[Survey],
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
    let settle_one = |before: &Survey| {
        let after = Survey::take(files, before.named.clone(), declared.store.as_ref())?;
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
    before: &Survey,
    after: &Survey,
    umask: u32,
) -> Result<OutputTree, Reason> {
    if after.found.is_empty() {
        return Err(Cause::OutputMissing.about(&after.named));
    }
    let was: FxHashMap<&Path, &Found> = before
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
    for Found { path, stat, .. } in after.found.iter().rev() {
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

fn file_effect(old: Option<&Found>, stat: &Stat, blob: Blob, umask: u32) -> Effect {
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

fn folder_effect(old: Option<&Found>, stat: &Stat, written_in: bool, umask: u32) -> Effect {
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
    /// Whether every path stays beneath the named one, with nothing but a folder above it.
    pub(crate) fn is_sound(&self) -> bool {
        let mut folders = FxHashSet::default();
        let outputs_are_sound = self.outputs.iter().all(|output| {
            if output.made.kind() == Kind::Folder {
                folders.insert(&output.path);
            }
            output.path.is_plain()
                && output
                    .path
                    .parent()
                    .is_none_or(|parent| folders.contains(&parent))
        });
        outputs_are_sound
            && self
                .deletions
                .iter()
                .all(|deletion| deletion.path.is_plain())
            && self.kept.iter().all(|kept| kept.path.is_plain())
    }

    /// What has to hold beneath the named path, as observations like any other.
    pub fn observations(&self) -> impl Iterator<Item = Observation> {
        self.kept.iter().map(|kept| Observation {
            path: self.named.join(&kept.path),
            state: kept.state.clone(),
        })
    }

    /// Plans a restore over what `survey` found, unless it found something that this run did not meet.
    pub(crate) fn plan(&self, survey: &Survey) -> Result<RestorePlan, Reason> {
        let unfollowed = (survey.link.is_some() && !self.through_link).then(|| survey.unfollowed());
        let survey = unfollowed.as_ref().unwrap_or(survey);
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
        for Found { path, stat, .. } in survey.found.iter().rev() {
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
            base: survey.base.clone(),
            deletions,
            outputs: self.outputs.clone(),
        })
    }
}
