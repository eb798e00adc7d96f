//! Which files' modification times and owners a traced step depends on, and which times its outputs get.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::accesses::Accesses;
use super::circumstances::{compilers_that_date, is_distrusted};
use super::copies::dated_copies;
use super::entry::{Entry, Exemption, Use};
use super::policy::Scope;
use crate::base::pattern::matches;
use crate::base::{Files, Kind, Path};
use crate::record::{Time, Timed, TracedState, assign_times};
use crate::tools::{self, Ask, Program, TimeUse, is_installed};
use crate::trace::call::{Act, Need};
use crate::trace::visit::{Id, Role};

/// Every program opens libraries and locales here. A tool that wants such a file's time calls `stat` on it.
const SYSTEM_FOLDERS: &[&str] = &[
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/share/",
    "/etc/",
];

/// What a tool that compares its sources with earlier outputs may take for one.
const EARLIER_OUTPUTS: &str = "*.{tsbuildinfo,js,cjs,mjs,class,jar}";
/// With more of those than this, each source's own time is observed, and not its order with each of them.
const MOST_COMPARED: usize = 16;

fn is_system(path: &Path) -> bool {
    (SYSTEM_FOLDERS.iter()).any(|folder| path.as_bytes().starts_with(folder.as_bytes()))
}

/// What the step did with the stat data of what was there before it.
pub(super) struct Times {
    /// For each entry, the most that was done with its time.
    uses: Vec<TimeUse>,
    /// The time that each entry gets as an output.
    pub of_outputs: Vec<Time>,
    /// How many entries were put in order by times that are not the step's own.
    ordered: usize,
    /// The project's files on which code that we do not know called `stat`.
    seen: BTreeSet<Id>,
    /// The entries whose owners may have reached the result.
    owned: BTreeSet<Id>,
    /// The outputs that take their time from an input.
    copies: BTreeMap<Id, (Id, i64)>,
}

impl Times {
    /// `dated` are the inputs whose times count for another rule's sake.
    pub(super) fn of(accesses: &Accesses, scope: &Scope, dated: &BTreeSet<Id>) -> Self {
        let (entries, trace) = (&accesses.entries, accesses.trace);
        let mut times = Self {
            uses: vec![TimeUse::Ignores; entries.len()],
            of_outputs: vec![Time::Now; entries.len()],
            ordered: 0,
            seen: BTreeSet::new(),
            owned: BTreeSet::new(),
            copies: dated_copies(accesses),
        };
        let (mut ordered, mut explicit) = (BTreeSet::new(), BTreeSet::new());
        // The paths that may have an input's time, and whether what is being moved does.
        let (mut carriers, mut moves_time) = (BTreeSet::new(), false);
        let dating = compilers_that_date(accesses);
        for one in &accesses.uses {
            let entry = &entries[one.id];
            // Opening a file is enough, since the tracer does not see `fstat`.
            let learns = one.does(Act::Stat) || (one.does(Act::Read) && !is_system(&entry.path));
            let is_not_clocks =
                one.found.is_original || one.found.is_old || (one.was_touched && entry.is_time_set);
            if accesses.program(one).times == TimeUse::Orders
                && learns
                && one.found.kind.is_some()
                && is_not_clocks
            {
                ordered.insert(one.id);
            }
            explicit
                .extend((one.does(Act::SetTime) || one.role == Role::MovedTo).then_some(one.id));
            if one.role == Role::MovedFrom {
                moves_time |=
                    !one.was_touched || entry.before.stat().is_some() || carriers.contains(&one.id);
            } else if one.role != Role::MovedTo {
                moves_time = false;
            }
            carriers.extend(
                (one.does(Act::SetTime) || (one.role == Role::MovedTo && moves_time))
                    .then_some(one.id),
            );
            if one.found.is_original && one.found.kind.is_some() {
                times.note(accesses, one, learns);
                // `__TIMESTAMP__` is the time of a source.
                let is_source = one.does(Act::Read) && accesses.is_in_project(one.id);
                times
                    .seen
                    .extend((is_source && dating.contains(&one.command)).then_some(one.id));
            }
        }
        times.ordered = ordered.len();
        times.follow_copies(accesses, &carriers);

        let find = |path: &Path| {
            trace
                .nodes
                .find(path)
                .filter(|&id| entries[id].before.stat().is_some())
        };
        let inner = || trace.inner_steps.iter();
        times
            .owned
            .extend(inner().flat_map(|inner| &inner.owned).filter_map(find));
        let is_dated = |&id: &Id| {
            let entry = &entries[id];
            // The time of the checkout's own folder changes with every clean, and every path through it is resolved with a `stat`.
            let is_seen_folder = entry.before.kind() == Some(Kind::Folder)
                && entry.need >= Need::Status
                && !accesses.holds_location(entry);
            (entry.digest.is_some() || is_seen_folder) && (scope.is_dated)(&entry.path)
        };
        let copied = times.assign(accesses, scope, &explicit);
        let of_inner_steps = inner().flat_map(|inner| &inner.dated).filter_map(find);
        for id in (0..entries.len())
            .filter(is_dated)
            .chain(of_inner_steps)
            .chain(dated.iter().copied())
            .chain(copied)
        {
            times.uses[id] = TimeUse::Copies;
        }
        times
    }

    /// A copy or a move can carry an input's time and owner to another path, where a tool then finds them. `carriers` are those paths.
    fn follow_copies(&mut self, accesses: &Accesses, carriers: &BTreeSet<Id>) {
        let of_copies = Vec::from_iter(
            accesses
                .uses
                .iter()
                .filter(|one| one.sees_own_change() && carriers.contains(&one.id)),
        );
        let is_asked = |ask, by_tool: &dyn Fn(&Program) -> bool| {
            of_copies
                .iter()
                .map(|one| accesses.program(one))
                .any(|program| {
                    by_tool(program)
                        || is_distrusted(accesses, program)
                        || (program.language.is_some()
                            && accesses.scripts.ask(program.language, ask))
                })
        };
        let has_times = is_asked(Ask::FileTimes, &|program| program.times > TimeUse::Ignores);
        let has_owners = is_asked(Ask::FileOwners, &|program| {
            program.passes_on.has(Ask::FileOwners)
        });
        let setters = BTreeSet::from_iter(
            accesses
                .uses
                .iter()
                .filter(|one| one.does(Act::SetTime))
                .map(|one| one.command),
        );
        let is_source = |one: &&Use| {
            let is_read = (one.does(Act::Stat) || one.does(Act::Read))
                && !is_system(&accesses.entries[one.id].path);
            one.found.is_original
                && one.found.kind.is_some()
                && !one.was_written_in
                && (one.role == Role::MovedFrom || (is_read && setters.contains(&one.command)))
        };
        for one in accesses
            .uses
            .iter()
            .filter(|_| has_times || has_owners)
            .filter(is_source)
        {
            if accesses.holds_location(&accesses.entries[one.id]) {
                continue;
            } else if has_times {
                self.uses[one.id] = TimeUse::Copies;
            }
            self.owned.extend(has_owners.then_some(one.id));
        }
    }

    /// Takes a visit to what was there before the step. `learns` says that it gave the stat data.
    fn note(&mut self, accesses: &Accesses, one: &Use, learns: bool) {
        let (entry, program) = (&accesses.entries[one.id], accesses.program(one));
        let by_script = |ask| {
            learns && program.language.is_some() && accesses.scripts.ask(program.language, ask)
        };
        let is_file = one.found.kind == Some(Kind::File);
        // A build script's symbols show whether it asks.
        let is_seen = one.does(Act::Stat)
            && is_file
            && is_distrusted(accesses, program)
            && program.kind() != Some(tools::Kind::BuildScript)
            && accesses.is_in_project(one.id)
            && !is_installed(&entry.path, &accesses.trace.location.root);
        self.seen
            .extend((is_seen && entry.touched.is_none()).then_some(one.id));
        if is_seen
            || by_script(Ask::FileOwners)
            || (learns && program.passes_on.has(Ask::FileOwners))
        {
            self.owned.insert(one.id);
        }
        // Once the step has written in a folder, the folder's time is the clock's.
        if one.was_written_in {
            return;
        }
        let is_archived = one.does(Act::List) || (learns && one.does(Act::Read) && is_file);
        let by_tool = match program.times {
            TimeUse::Archives if is_archived => TimeUse::Copies,
            own if own != TimeUse::Archives && learns => own,
            _ => TimeUse::Ignores,
        };
        let by_script = if by_script(Ask::FileTimes) {
            TimeUse::Compares
        } else {
            TimeUse::Ignores
        };
        self.uses[one.id] = self.uses[one.id].max(by_tool).max(by_script);
    }

    /// Gives each output its time, and returns the inputs whose times were copied to one. The step chose the times of the `explicit`.
    fn assign(&mut self, accesses: &Accesses, scope: &Scope, explicit: &BTreeSet<Id>) -> Vec<Id> {
        let entries = &accesses.entries;
        let outputs = (entries.iter().zip(&mut self.of_outputs).enumerate())
            .filter(|(_, (entry, _))| entry.is_output);
        let outputs = outputs.filter_map(|(id, (entry, time))| {
            if self.copies.contains_key(&id) {
                *time = Time::Set(entry.after.stat()?.mtime);
                return None;
            }
            Some(Timed {
                time,
                before: entry.before.stat(),
                after: entry.after.stat()?,
                is_explicit: explicit.contains(&id),
            })
        });
        let seen = (entries.iter().enumerate()).filter(|(_, entry)| {
            entry.need >= Need::Status || entry.is_only_tested || entry.target.is_some()
        });
        let (ids, inputs): (Vec<Id>, Vec<i64>) = seen
            .filter_map(|(id, entry)| Some((id, entry.before.stat()?.mtime)))
            .unzip();
        let copied = assign_times(
            outputs.collect(),
            &inputs,
            scope.now - accesses.trace.started,
        );
        let copied = copied.into_iter().map(|index| ids[index]);
        copied
            .filter(|&id| entries[id].touched_children.is_empty() || entries[id].touched.is_some())
            .collect()
    }

    /// What has to hold of the entries' times and owners.
    pub(super) fn states(
        &self,
        accesses: &Accesses,
        files: &dyn Files,
    ) -> BTreeMap<Id, Vec<TracedState>> {
        let (entries, location) = (&accesses.entries, &accesses.trace.location);
        let counts = |id: &Id| {
            entries[*id].exemption != Exemption::Whole && entries[*id].before.stat().is_some()
        };
        let used = Vec::from_iter(
            (0..entries.len())
                .filter(|&id| self.uses[id] > TimeUse::Ignores)
                .filter(counts),
        );
        let time = |id: Id| entries[id].before.stat().map_or(0, |stat| stat.mtime);
        let is_folder = |id: Id| entries[id].before.kind() == Some(Kind::Folder);
        let newer = |id: Id, other: Id| {
            let than = entries[other].names(location).next()?;
            Some(TracedState::Newer {
                than,
                is_newer: time(id) > time(other),
            })
        };
        // Whether it is one of the user's files, and a tool that compares sources with earlier outputs may have asked for its time.
        let is_compared = |entry: &Entry| {
            entry.before.kind() == Some(Kind::File)
                && !is_system(&entry.path)
                && !is_installed(&entry.path, &location.root)
        };
        let outputs = Vec::from_iter(used.iter().copied().filter(|&id| {
            is_compared(&entries[id])
                && matches(EARLIER_OUTPUTS.as_bytes(), entries[id].path.name())
        }));
        let dated = used
            .iter()
            .filter(|&&id| self.uses[id] >= TimeUse::Compares && !is_folder(id));
        let file_times = BTreeSet::from_iter(dated.map(|&id| time(id)));

        let mut all: BTreeMap<Id, Vec<TracedState>> = BTreeMap::new();
        for id in used {
            let states = match self.uses[id] {
                // Automake checks in this way that the clock is not behind `configure`.
                TimeUse::Orders
                    if self.ordered == 1
                        && outputs.is_empty()
                        && time(id) < accesses.trace.started =>
                {
                    vec![TracedState::Past]
                }
                TimeUse::ComparesWithOutputs if !is_compared(&entries[id]) => Vec::new(),
                TimeUse::ComparesWithOutputs if outputs.len() <= MOST_COMPARED => {
                    (outputs.iter().filter(|&&other| other != id))
                        .filter_map(|&other| newer(id, other))
                        .collect()
                }
                // make looks at the folders that it runs in to list them, and not for their times.
                TimeUse::Compares
                    if is_folder(id)
                        && (accesses.holds_location(&entries[id]) || file_times.is_empty()) =>
                {
                    Vec::new()
                }
                TimeUse::Compares if is_folder(id) => vec![place_among(time(id), &file_times)],
                _ => vec![TracedState::Modified(time(id))],
            };
            all.insert(id, states);
        }

        for (&copy, &(original, grain)) in &self.copies {
            let route = entries[copy].touched.map(|(_, route)| route);
            let copy = route.and_then(|route| route.name(location, &entries[copy].path));
            let state = copy.map_or(TracedState::Modified(time(original)), |copy| {
                TracedState::TimeOf { copy, grain }
            });
            all.entry(original).or_default().push(state);
        }

        // Two runs may vouch for the times themselves, but never for their order.
        let mut seen = Vec::from_iter(self.seen.iter().copied().filter(counts));
        seen.sort_by_key(|&id| time(id));
        for (at, &id) in seen.iter().enumerate() {
            let older = seen[..at].last().and_then(|&other| newer(id, other));
            let tie = seen
                .get(at + 1)
                .filter(|&&other| time(other) == time(id))
                .and_then(|&other| newer(id, other));
            all.entry(id).or_default().extend(
                [TracedState::SeenTime(time(id))]
                    .into_iter()
                    .chain(older)
                    .chain(tie),
            );
        }
        for id in self
            .owned
            .iter()
            .copied()
            .filter(counts)
            .filter(|&id| entries[id].touched.is_none())
        {
            let owner = files
                .owner(&entries[id].path)
                .map(|(user, group)| TracedState::Owner(user, group));
            all.entry(id).or_default().extend(owner);
        }
        all
    }
}

/// A folder's time moves whenever a name comes or goes in it, so only its place among the files' times is observed.
fn place_among(time: i64, file_times: &BTreeSet<i64>) -> TracedState {
    let older = file_times
        .range(..time)
        .next_back()
        .map_or(i64::MIN, |time| time + 1);
    let newer = file_times
        .range((Excluded(time), Unbounded))
        .next()
        .map_or(i64::MAX, |time| time - 1);
    match file_times.contains(&time) {
        true => TracedState::Modified(time),
        false => TracedState::ModifiedBetween(older, newer),
    }
}
