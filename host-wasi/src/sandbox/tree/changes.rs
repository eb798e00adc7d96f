//! Lists the changes that a finished run made to its granted folders.

use std::collections::{BTreeMap, BTreeSet};

use autocache_core::base::Search;

use super::resolve::MAX_PATH;
use super::{Body, NodeId, Status, TOP, Tree};
use crate::PluginError;
use crate::sandbox::grants::{Access, Kind};
use crate::sandbox::path::{self, GuestPath};
use crate::sandbox::recorder::{Log, Observed};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// A file, a link, or a folder whose entries were removed by earlier changes.
    Remove(Kind),
    Folder,
    File {
        bytes: Vec<u8>,
        /// The file that this is a new version of, if the guest read that file. The new version keeps its mode.
        source: Option<GuestPath>,
    },
    Link(Vec<u8>),
}

impl Tree {
    /// Returns the log of the guest's reads, and its changes in an order in which they can be applied.
    pub fn finish(
        mut self,
        ignores_old_outputs: Option<Search>,
    ) -> Result<(Log, Vec<(GuestPath, Change)>), PluginError> {
        self.remove_empty_tmp();
        let present = self.present()?;
        if ignores_old_outputs.is_some_and(|search| !self.recorder.inputs_may_hold(search)) {
            self.forget_old_outputs(&present);
        }
        // Only in `/tmp` can a guest change what it may not write to the disk.
        let grants = self.recorder.grants.clone();
        let mut changes = Vec::new();
        for (path, found) in self.recorder.log.found.iter().rev() {
            let was = match found {
                Observed::File => Kind::File,
                Observed::Folder => Kind::Folder,
                Observed::Link(_) => Kind::Link,
                Observed::Absent | Observed::Special | Observed::Replaced => continue,
            };
            if present.get(path).is_none_or(|&id| self.kind(id) != was) && grants.is_writable(path)
            {
                changes.push((path.clone(), Change::Remove(was)));
            }
        }
        for (path, &id) in &present {
            let has_moved =
                self.nodes[id.0].origin.as_ref() != Some(path) && grants.is_writable(path);
            if let (true, Body::Link(target)) = (has_moved, &self.nodes[id.0].body) {
                self.check_link(&present, path, target)?;
            }
        }
        let mut log = self.recorder.log;
        for (path, id) in present
            .into_iter()
            .filter(|(path, _)| grants.is_writable(path))
        {
            let node = &mut self.nodes[id.0];
            let change = match &mut node.body {
                Body::Written(bytes) => {
                    if self.replaced_unseen.contains(&path) {
                        log.found.insert(path.clone(), Observed::Replaced);
                        log.sources.remove(&path);
                    }
                    let source = node
                        .origin
                        .as_ref()
                        .and_then(|origin| log.sources.get_mut(origin));
                    let has_source = source.is_some();
                    if let Some(source) = source {
                        source.gives_mode = true;
                    }
                    Change::File {
                        bytes: std::mem::take(bytes),
                        source: node.origin.take().filter(|_| has_source),
                    }
                }
                Body::Link(target) if node.origin.as_ref() != Some(&path) => {
                    Change::Link(std::mem::take(target))
                }
                Body::Folder(folder)
                    if folder.access == Access::Write
                        && log.found.get(&path) != Some(&Observed::Folder) =>
                {
                    Change::Folder
                }
                _ => continue,
            };
            changes.push((path, change));
        }
        Ok((log, changes))
    }

    /// Counts an output as replaced unseen if the guest only called `stat` on what was there.
    fn forget_old_outputs(&mut self, present: &BTreeMap<GuestPath, NodeId>) {
        let used = self.nodes.iter().filter(|node| node.was_used);
        let used = BTreeSet::from_iter(used.filter_map(|node| node.origin.as_ref()));
        for (path, id) in present {
            let found = self.recorder.log.found.get(path);
            if matches!(self.nodes[id.0].body, Body::Written(_))
                && matches!(found, Some(Observed::File | Observed::Absent))
                && !used.contains(path)
                && !self.sought.contains(path)
            {
                self.replaced_unseen.insert(path.clone());
            }
        }
    }

    /// Every node that was loaded or made and still has a name.
    fn present(&mut self) -> Result<BTreeMap<GuestPath, NodeId>, PluginError> {
        let mut present = BTreeMap::new();
        let mut pending = vec![(GuestPath::new(), TOP)];
        while let Some((path, id)) = pending.pop() {
            if path.len() > MAX_PATH {
                return Err(refusal(&path, "its path is too long"));
            }
            self.budget.spend_entry(&path)?;
            if let Body::Folder(folder) = &self.nodes[id.0].body {
                let children = folder.children.iter();
                pending.extend(
                    children.filter_map(|(name, id)| Some((path::join(&path, name), (*id)?))),
                );
            }
            present.insert(path, id);
        }
        Ok(present)
    }

    /// Refuses to leave a link on disk that points out of its grant, for some other tool to follow.
    /// A `..` after a name is refused too: where it leads depends on whether that name is a link.
    fn check_link(
        &self,
        present: &BTreeMap<GuestPath, NodeId>,
        path: &[u8],
        target: &[u8],
    ) -> Result<(), PluginError> {
        let mut folder = path::split(path).map(|(above, _)| present[above]);
        let mut is_inside = !target.starts_with(b"/");
        for name in target.split(|&byte| byte == b'/') {
            match (name, folder.and_then(|id| self.folder(id).ok())) {
                (b"" | b".", _) => {}
                (b"..", Some(here)) if here.status != Status::Boundary => {
                    folder = Some(here.parent)
                }
                (b"..", _) => is_inside = false,
                _ => folder = None,
            }
        }
        let why = "it is a link that could lead out of the granted folders";
        is_inside.then_some(()).ok_or_else(|| refusal(path, why))
    }
}

fn refusal(path: &[u8], why: &'static str) -> PluginError {
    PluginError::Refused {
        path: String::from_utf8_lossy(path).into_owned(),
        why,
    }
}
