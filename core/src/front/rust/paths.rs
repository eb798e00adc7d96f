//! Gives the paths in a record the names that they have in any checkout, and on any machine.

use std::collections::BTreeSet;

use super::anchors::Anchor;
use super::key::Invocation;
use crate::base::{Condition, Digest, FOLDER_MARKER, Fields, Path};
use crate::record::{Made, Observation, OutputTree, State, TracedState};
use crate::trace::Effects;

/// In a [`Condition::Above`], this name stands for the folder that holds the anchor.
const UP: &[u8] = b"..";

fn above(anchor: Anchor, name: &[u8]) -> Condition {
    Condition::Above {
        anchor: anchor.name().into(),
        name: name.into(),
    }
}

/// Where the target folder is, seen from the other anchors.
pub(super) fn position_of_target() -> Condition {
    above(Anchor::Target, UP)
}

fn anchor_named(name: &[u8]) -> Option<Anchor> {
    Anchor::ALL.into_iter().find(|one| one.name() == name)
}

impl Invocation<'_> {
    /// The name in a record of a path that the tracer named after the root and the current folder.
    pub(super) fn record_name(&self, name: &Path) -> Path {
        let is_in_folder = name.as_bytes().starts_with(FOLDER_MARKER);
        if name.as_bytes().starts_with(b"\0") && !is_in_folder {
            return name.clone();
        }
        let absolute = self.location.absolute(name);
        match self.anchors.holding(&absolute) {
            Some((Anchor::Root, _)) => name.clone(),
            Some((anchor, rest)) => Path::new(anchor.marker()).join(rest),
            None => absolute,
        }
    }

    /// What a record observes of an anchor's path, or of the folders above it. `exists` takes an absolute path.
    pub fn place_digest(
        &self,
        lookup: &Condition,
        exists: impl Fn(&Path) -> bool,
    ) -> Option<Digest> {
        match lookup {
            Condition::AnchorPath { anchor, .. } => {
                Some(self.anchors.digest(anchor_named(anchor)?))
            }
            Condition::Above { anchor, name } => {
                let (anchor, mut fields) = (anchor_named(anchor)?, Fields::default());
                let above = self
                    .anchors
                    .spelled(anchor)
                    .into_iter()
                    .flat_map(Path::ancestors);
                match &name[..] {
                    UP => fields
                        .push_all(
                            above
                                .take(1)
                                .map(|folder| self.anchors.mark(folder.as_bytes())),
                        )
                        .push_all(self.anchors.spelled(anchor).map(Path::name)),
                    _ => fields.push_all(above.map(|folder| folder.join(name)).filter(exists)),
                };
                Some(fields.digest("autocache 1 above"))
            }
            _ => None,
        }
    }

    /// Drops the observations of how this machine leads to the anchors, to `PATH` and to its scratch folder. The key and the other
    /// observations name those by where they lead.
    fn drop_passages(&self, observations: &mut Vec<Observation>) {
        let with_ancestors = |path: &Path| path.ancestors().chain([path.clone()]);
        let anchors = BTreeSet::from_iter(
            self.anchors
                .paths()
                .flat_map(|(_, path)| with_ancestors(path)),
        );
        let scratch = self.absolute(self.variable(b"TMPDIR").unwrap_or(b"/tmp"));
        let others = BTreeSet::from_iter(
            self.search_path()
                .iter()
                .chain([&scratch])
                .flat_map(with_ancestors),
        );
        observations.retain(|Observation { path, state }| {
            let path = self.location.absolute(path);
            match state {
                State::Link(_) => !anchors.contains(&path),
                state if state.is_passage() => {
                    !anchors.contains(&path)
                        && (!others.contains(&path) || self.anchors.holding(&path).is_some())
                }
                _ => true,
            }
        });
    }

    /// A step that came to a path beside an anchor may have found it by going up from there, as clippy finds its settings. In
    /// another checkout it would then come to other paths, so the record observes where each such name is found above the anchor.
    fn searches_above(&self, observations: &mut Vec<Observation>) -> BTreeSet<Condition> {
        let (search_path, mut searches) = (self.search_path(), BTreeSet::new());
        let mut names = BTreeSet::new();
        let outside = observations.iter().map(|seen| &seen.path).filter(|path| {
            path.is_absolute() && !search_path.iter().any(|folder| folder.is_within(path))
        });
        let starts = [Anchor::Root, Anchor::Target, Anchor::CargoHome];
        let starts = Vec::from_iter(starts.into_iter().filter_map(|anchor| {
            let folder = self.anchors.spelled(anchor)?;
            // A search from the target folder goes on through the root, if that holds it.
            self.anchors
                .holding(&folder.parent()?)
                .is_none()
                .then_some((anchor, folder))
        }));
        for path in outside {
            for &(anchor, folder) in &starts {
                let rest = folder
                    .ancestors()
                    .find_map(|above| Some((path.strip(&above)?, above)));
                if let Some((rest @ [_, ..], above)) = rest
                    && above.parent().is_some()
                    && !path.is_within(folder)
                {
                    let name = rest.split(|&byte| byte == b'/').next().unwrap_or(rest);
                    searches.insert(self::above(anchor, name));
                    names.extend(folder.ancestors().map(|above| above.join(name)));
                }
            }
        }
        observations.retain(|seen| seen.state != State::Absent || !names.contains(&seen.path));
        searches
    }

    /// rustc looks at an old output only to replace it.
    fn replace_outputs(observations: &mut Vec<Observation>, trees: &[OutputTree]) {
        for tree in trees {
            if let ([output], []) = (&tree.outputs[..], &tree.deletions[..])
                && let Made::File { mode, .. } = output.made
            {
                observations
                    .retain(|seen| seen.path != tree.named || seen.state.digest().is_some());
                let state = State::Traced(TracedState::Overwritable { mode });
                observations.push(Observation::new(tree.named.clone(), state));
            }
        }
    }

    /// Renames what the tracer found. Returns the lookups that the record has to observe as well.
    pub(super) fn rename(
        &self,
        Effects {
            observations,
            trees,
        }: &mut Effects,
    ) -> BTreeSet<Condition> {
        if self.arguments().is_some() {
            Self::replace_outputs(observations, trees);
        }
        self.drop_passages(observations);
        for Observation { path, state } in observations.iter_mut() {
            *path = self.record_name(path);
            if let State::Alias(other) | State::Traced(TracedState::Newer { than: other, .. }) =
                state
            {
                *other = self.record_name(other);
            }
        }
        for tree in trees {
            tree.named = self.record_name(&tree.named);
        }
        let mut lookups = self.searches_above(observations);
        // A package from elsewhere may have come into the root by going up from the target folder.
        let is_in_root = |seen: &Observation| !matches!(seen.path.as_bytes(), [b'/' | 0, ..]);
        if !self.location.folder.is_within(&self.location.root)
            && observations.iter().any(is_in_root)
        {
            lookups.insert(position_of_target());
        }
        lookups
    }
}
