//! Goes through a trace's calls in order, and works out how much of each path the step learned and whether it changed it.

use std::collections::BTreeSet;

use super::entry::{CacheId, Ensuring, Entry, Exemption, Use};
use super::obstacles::Obstacles;
use super::policy::Policy;
use crate::base::{Cause, Condition, Kind, Path};
use crate::tools::{Folders, Program, Trait};
use crate::trace::call::{Act, Need};
use crate::trace::calls::Call;
use crate::trace::data::{Presence, TOP, Trace};
use crate::trace::route::Route;
use crate::trace::visit::{Found, Id, Role, Visit};

pub(super) struct Fold<'t, 'p> {
    trace: &'t Trace,
    policy: &'t Policy,
    programs: &'p [Program],
    pub entries: Vec<Entry<'t>>,
    pub uses: Vec<Use>,
    /// Those that the step made through a watched variable.
    pub lookups: BTreeSet<Condition>,
    pub obstacles: Obstacles,
    /// For each entry, whether the step has changed a name in it so far.
    is_written_in: Vec<bool>,
    /// rustc has read its first source, so a listing may be a macro's.
    has_read_crate: bool,
}

impl<'t, 'p> Fold<'t, 'p> {
    pub(super) fn of(trace: &'t Trace, policy: &'t Policy, programs: &'p [Program]) -> Self {
        let mut fold = Self {
            trace,
            policy,
            programs,
            entries: trace.nodes.iter().map(Entry::unreached).collect(),
            uses: Vec::new(),
            lookups: policy.lookups.at_start(),
            obstacles: Obstacles::default(),
            is_written_in: vec![false; trace.nodes.len()],
            has_read_crate: (policy.crates.as_ref()).is_none_or(|search| search.source.is_none()),
        };
        (trace.troubles.iter()).for_each(|reason| fold.obstacles.refuse(reason.clone()));
        let top = &mut fold.entries[TOP];
        (top.is_reached, top.before, top.exemption) = (true, top.first.clone(), Exemption::None);
        for (at, call) in trace
            .calls
            .iter()
            .enumerate()
            .filter(|(_, call)| !is_passed_over(policy, *call))
        {
            if let Some(program) = policy.lookups.failed_search(call, &trace.nodes) {
                fold.lookups.insert(program);
                continue;
            }
            policy
                .lookups
                .note(call, &trace.location, &mut fold.lookups);
            call.visits
                .iter()
                .for_each(|visit| fold.visit((at, call), *visit));
        }
        fold
    }

    fn program(&self, call: Call) -> &'p Program {
        &self.programs[call.command.0]
    }

    /// Whether the call makes a folder, and does not mind if it is there.
    fn only_ensures(&self, call: Call) -> bool {
        call.act == Act::Make
            && self
                .program(call)
                .rerun
                .is_some_and(|row| row.only_ensures_folders())
    }

    /// Starts the entry of a path, and those of the folders above it. `is_made` says that `mkdir -p` is making it.
    fn reach(&mut self, id: Id, is_made: bool) {
        if self.entries[id].is_reached {
            return;
        }
        let (node, policy) = (&self.trace.nodes[id], self.policy);
        self.reach(node.parent, false);
        let folder = &self.entries[node.parent];
        let was_folder =
            folder.before.kind() == Some(Kind::Folder) || folder.ensuring != Ensuring::No;
        let is_in_new_folder = folder.is_in_new_folder || !was_folder;
        let can_be_ensured = policy.unasked.is_some()
            && (node.first == Presence::Absent || node.first.kind() == Some(Kind::Folder))
            && !is_in_new_folder
            && folder.listed.is_none();
        let is_incremental_state = (policy.crates.as_ref())
            .is_some_and(|search| search.incremental.as_ref() == Some(&node.path));
        let location = &self.trace.location;
        let place =
            (policy.places.as_ref()).and_then(|places| places.find(&folder.path, node.path.name()));
        let place = place.filter(|_| {
            !location.root.is_within(&node.path) && !location.folder.is_within(&node.path)
        });
        self.entries[id] = Entry {
            is_reached: true,
            before: if is_in_new_folder {
                Presence::Absent
            } else {
                node.first.clone()
            },
            after: node.last.clone(),
            is_in_new_folder,
            exemption: match node.is_ignored
                || is_incremental_state
                || folder.exemption == Exemption::Whole
            {
                true => Exemption::Whole,
                false => Exemption::None,
            },
            ensuring: match can_be_ensured {
                true if is_made => Ensuring::Yes,
                true if policy.own_folder(&node.path).is_some() => Ensuring::IfUsed,
                _ => Ensuring::No,
            },
            cache: place
                .map(|place| CacheId { top: id, place })
                .or(folder.cache),
            ..Entry::unreached(node)
        };
        if let Some(reason) = &node.trouble {
            self.obstacles.object(id, (**reason).clone());
        }
        for above in self
            .trace
            .nodes
            .lineage(id)
            .skip(1)
            .take_while(|_| node.placeholder.is_some())
        {
            self.entries[above].is_above_placeholder = true;
        }
    }

    /// What a visit found, as the record will have it.
    fn arrive(
        &mut self,
        call: Call,
        Visit {
            node: id,
            role,
            mut found,
            ..
        }: Visit,
    ) -> Found {
        let is_ensuring = matches!(role, Role::End(_)) && self.only_ensures(call);
        // Compilers make files with the same kind of call as folders.
        let is_mkdir = self
            .program(call)
            .rerun
            .is_some_and(|row| row.folders == Folders::Makes);
        let is_first = !self.entries[id].is_reached;
        self.reach(id, is_ensuring && is_mkdir);
        let entry = &mut self.entries[id];
        let node = entry.node;
        if found.kind == Some(Kind::Folder) && entry.touched.is_none() {
            entry.adopt(&node.next);
        }
        if entry.before == Presence::Absent
            && entry.touched.is_none()
            && !found.is_absent
            && !(is_first && entry.is_in_new_folder)
        {
            if is_ensuring && found.kind == Some(Kind::Folder) {
                // Another step was quicker to make it, which comes to the same.
                (found.kind, found.is_absent) = (None, true);
            } else {
                let shown = self.trace.location.locate(node.path.as_bytes());
                self.obstacles
                    .object(id, Cause::InputDisturbed.about(shown));
            }
        }
        if entry.before == Presence::Absent || entry.before != node.first {
            found.is_original = match entry.before {
                Presence::Absent => found.is_absent,
                _ => entry.touched.is_none(),
            };
            found.is_like_original = found.is_original;
        }
        found
    }

    fn visit(&mut self, (at, call): (usize, Call), visit: Visit) {
        let Visit {
            node: id, route, ..
        } = visit;
        // Beyond an ensured folder that is missing, the record has to say that the name is missing, in case the folder is not.
        if visit.role == Role::Beyond
            && self.entries[self.entries[id].parent].ensuring == Ensuring::No
        {
            return;
        }
        let found = self.arrive(call, visit);
        let role = match visit.role {
            Role::End(Act::List) if self.program(call).has(Trait::IgnoresListings) => {
                Role::End(Act::Probe)
            }
            Role::End(act) => Role::End(self.act_among_crates(id, act)),
            role => role,
        };
        let ignores_old_size = self.program(call).has(Trait::IgnoresOldSize);
        let entry = &mut self.entries[id];
        let (need, change) = match role {
            Role::Passed => return,
            Role::Link | Role::Climbed | Role::DeadEnd | Role::Beyond => (Need::Kind, None),
            Role::MovedFrom => (Need::Content, Some(Act::Remove)),
            Role::MovedTo => (Need::Nothing, Some(Act::Remove)),
            Role::End(act) => {
                entry.is_size_seen |= act == Act::Stat && found.is_original && !ignores_old_size;
                let (need, changes) = entry.undergo(act, found.kind);
                (need, changes.then_some(act))
            }
        };
        entry.is_climbed |= role == Role::Climbed;
        let was_touched = entry.touched.is_some();
        let learned = entry.rely(
            route,
            if found.is_like_original {
                need
            } else {
                Need::Nothing
            },
        );
        self.uses.push(Use {
            id,
            call: at,
            command: call.command,
            role,
            found,
            learned,
            changes: change.is_some(),
            was_touched,
            was_written_in: self.is_written_in[id],
        });
        if let Some(act) = change {
            self.touch(id, route, act);
        }
    }

    fn touch(&mut self, id: Id, route: Route, act: Act) {
        let entry = &mut self.entries[id];
        entry.touched.get_or_insert((act, route));
        entry.is_discarded |=
            matches!(act, Act::Overwrite { .. } | Act::Remove | Act::RemoveFolder);
        let node = entry.node;
        self.is_written_in[node.parent] = true;
        let folder = &mut self.entries[node.parent];
        // The folder that holds an output is an input, but the one that holds scratch files is not.
        if node.expected.is_some() || !self.policy.passed_over.contains(&folder.path) {
            let was_there =
                folder.before.kind() == Some(Kind::Folder) || folder.ensuring != Ensuring::No;
            folder.rely(route, if was_there { Need::Kind } else { Need::Nothing });
        }
    }

    /// What a call of rustc's comes to for the record.
    fn act_among_crates(&mut self, id: Id, act: Act) -> Act {
        let (Some(search), entry) = (&self.policy.crates, &self.entries[id]) else {
            return act;
        };
        self.has_read_crate |= act == Act::Read && search.source.as_ref() == Some(&entry.path);
        let is_old_state = |folder: &&Path| {
            entry.path.is_within(folder)
                && (entry.before.stat()).is_some_and(|old| old.is_file() && old.size > 0)
        };
        if let Some(folder) = search.incremental.as_ref().filter(is_old_state) {
            self.obstacles
                .refuse(Cause::ReusedState.about(self.trace.location.locate(folder.as_bytes())));
        }
        match act {
            Act::List if !self.has_read_crate && search.is_library_folder(&entry.path) => {
                Act::Probe
            }
            _ => act,
        }
    }
}

fn is_passed_over(policy: &Policy, call: Call) -> bool {
    let finds_file = || {
        let kind = call
            .visits
            .last()
            .filter(|last| matches!(last.role, Role::End(_)))
            .and_then(|last| last.found.kind);
        kind == Some(Kind::File) || (kind == Some(Kind::Link) && call.act != Act::Probe)
    };
    let is_listed = (call.act.is_lookup() || call.act == Act::Run)
        && policy
            .passed_over
            .iter()
            .any(|path| *path.as_bytes() == *call.written);
    (is_listed && !finds_file())
        || (policy.crates.as_ref()).is_some_and(|search| search.passes_over(call.written, call.act))
}

impl Entry<'_> {
    /// Notes a call that ends here and finds this `kind` of thing. Returns how much it can learn, and whether it may change the entry.
    fn undergo(&mut self, act: Act, kind: Option<Kind>) -> (Need, bool) {
        self.is_run |= act == Act::Run && kind.is_some();
        self.is_entered |= act == Act::Enter;
        self.is_time_set |= matches!(act, Act::Touch | Act::SetTime);
        self.is_cleared |= act == Act::Remove && self.touched.is_none();
        if kind == Some(Kind::Folder)
            && matches!(act, Act::List | Act::RemoveFolder)
            && self.listed.is_none()
        {
            self.listed = self.listing.clone();
        }
        if self.ensuring != Ensuring::No && self.touched.is_none() {
            match (act, kind) {
                (Act::Make, _) => {
                    self.ensuring = Ensuring::Yes;
                    return (Need::Kind, false);
                }
                // It tried to list the folder, or to put something else there.
                (Act::Read | Act::Write | Act::Overwrite { .. } | Act::Append { .. }, None) => {
                    self.ensuring = Ensuring::No
                }
                _ => {}
            }
        }
        act.effect(kind)
    }

    /// Notes that the step came by `route`, and learned `need` of what was there before. Returns how much of that counts.
    pub(super) fn rely(&mut self, route: Route, need: Need) -> Need {
        if !self.routes.contains(&route) {
            // Nearly every path has only one.
            self.routes.reserve_exact(1);
            self.routes.push(route);
        }
        // The step replaces an expected output whatever its probes find.
        let need = if self.expected.is_none() || need == Need::Content {
            need
        } else {
            Need::Nothing
        };
        self.need = self.need.max(need);
        need
    }
}
