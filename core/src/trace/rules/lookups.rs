//! The paths that a step reached through `HOME` and `PATH`.
//!
//! An ordinary observation names the path that the variable led to on the machine that ran the step. On another machine it leads elsewhere.

use std::collections::BTreeSet;

use crate::base::{Condition, Location, Path};
use crate::trace::call::Act;
use crate::trace::calls::Call;
use crate::trace::data::Nodes;
use crate::trace::route::start;
use crate::trace::visit::Role;

/// The variables that a step's key leaves out, so that its record has to observe the lookups through them.
#[derive(Debug, Default)]
pub struct LookupWatch {
    pub home: Option<Path>,
    /// The absolute folders of `PATH`.
    pub search: Option<Vec<Path>>,
    /// A record names no folder of `PATH` that lacked the program, so that it holds with another `PATH`.
    pub forgets_failures: bool,
}

impl LookupWatch {
    /// If `HOME` is empty, relative or `/`, any path might have been made from it.
    fn usable_home(&self) -> Option<&Path> {
        (self.home.as_ref()).filter(|home| home.is_absolute() && home.parent().is_some())
    }

    /// Whether a step came to this folder through a watched variable, so that it need not exist on another machine.
    pub(super) fn leads_to(&self, folder: &Path, location: &Location) -> bool {
        let is_in_home = self
            .usable_home()
            .is_some_and(|home| folder.is_within(home));
        (is_in_home || self.search.iter().any(|search| search.contains(folder)))
            && !(folder.is_within(&location.root) || folder.is_within(&location.folder))
    }

    /// What holds before any call. With no folders, programs fall back on a search path of their own.
    pub(super) fn at_start(&self) -> BTreeSet<Condition> {
        let home = (self.home.is_some() && self.usable_home().is_none())
            .then(|| Condition::Home(Vec::new()));
        let search = self
            .search
            .as_ref()
            .is_some_and(Vec::is_empty)
            .then_some(Condition::SearchPath);
        home.into_iter().chain(search).collect()
    }

    /// The condition that stands for a call, if that failed in a folder of `PATH` and such failures need no observation of their own.
    pub(super) fn failed_search(&self, call: Call, nodes: &Nodes) -> Option<Condition> {
        let search = (self.search.as_ref())
            .filter(|_| self.forgets_failures && (call.act.is_lookup() || call.act == Act::Run))?;
        let (folder, name) = call.written.split_at(memchr::memrchr(b'/', call.written)?);
        let (folder, name) = (folder.strip_suffix(b"/").unwrap_or(folder), &name[1..]);
        let is_broken_link = || {
            (call.visits.iter())
                .any(|visit| visit.role == Role::Link && nodes[visit.node].path.name() == name)
        };
        let is_failed = search.iter().any(|one| one.as_bytes() == folder)
            && !name.is_empty()
            && call.visits.last().is_some_and(|last| last.found.is_absent)
            && !is_broken_link();
        is_failed.then(|| Condition::Program(name.into()))
    }

    /// Whether a call looks for a package beside a folder of `PATH`, or for something deeper inside one than a program.
    pub(super) fn is_in_prefix(&self, call: Call) -> bool {
        let Some(search) = self
            .search
            .as_ref()
            .filter(|_| call.written.starts_with(b"/"))
        else {
            return false;
        };
        let path = Path::new(call.written).tidy();
        let prefix = match call.act {
            _ if path.name().ends_with(b".cmake") => path.parent(),
            // A listing names its folder by a descriptor, so the call that opened it has to do.
            Act::Read => Some(path.clone()),
            _ => None,
        };
        search.iter().any(|folder| {
            (prefix.is_some() && prefix == folder.parent())
                || path.strip(folder).is_some_and(|rest| rest.contains(&b'/'))
        })
    }

    pub(super) fn note(&self, call: Call, location: &Location, lookups: &mut BTreeSet<Condition>) {
        if self.home.is_none() && self.search.is_none() {
            return;
        }
        let path = Path::new(start(location, call.written).0).tidy();
        let is_searched = |folder: &Path| self.search.iter().any(|search| search.contains(folder));
        if matches!(call.act, Act::List | Act::Enter) && is_searched(&path) {
            lookups.insert(Condition::SearchPath);
        } else if path.parent().is_some_and(|folder| is_searched(&folder)) {
            lookups.insert(Condition::Program(path.name().into()));
        }

        let Some((home, rest)) = self
            .usable_home()
            .and_then(|home| Some((home, path.strip(home)?)))
        else {
            return;
        };
        // A checkout is usually under HOME, but a step does not use the variable to reach it or the folders above it.
        let is_own = [&location.root, &location.folder].into_iter().any(|own| {
            (path.strip(own).is_some() && !home.is_within(own))
                || (own.is_within(&path) && (call.act.is_lookup() || call.act == Act::Make))
        });
        if !is_own {
            lookups.insert(Condition::Home(rest.into()));
        }
    }
}
