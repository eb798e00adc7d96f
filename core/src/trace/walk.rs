//! Follows a path as the kernel will, and records each link on the way.

use super::call::{Act, Follow, Request};
use super::ensured::Ensuring;
use super::entry::{Id, Need, TOP};
use super::log::AccessLog;
use super::route::{Route, start};
use super::system::{self, Meaning};
use crate::base::{
    Access, Cause, FileError, Files, Kind, Links, MAX_LINKS, Path, Reason, Stat, present,
};
use crate::tools::Sign;

/// The parts of `path` that are still to be walked, last first.
fn pending(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|&byte| byte == b'/')
        .filter(|part| !matches!(*part, b"" | b"."))
}

impl AccessLog {
    /// The entry that `request` ends at. `None` if the call fails on the way, or reaches nothing that counts.
    pub(super) fn walk(
        &mut self,
        files: &dyn Files,
        request: Request,
        act: Act,
    ) -> Result<Option<(Id, Route)>, Reason> {
        // A final slash asks for a folder, even through a link.
        let wants_folder = request.path.ends_with(b"/") || request.path.ends_with(b"/.");
        let follows = request.follow == Follow::Yes || wants_folder;
        let (mut rest, mut route) = start(&self.location, request.path);
        self.ambient.record(&self.location, &rest, act);
        let (mut at, mut is_detour) = (TOP, false);
        let mut parts: Vec<&[u8]> = pending(&rest).collect();
        for _ in 0..=MAX_LINKS {
            let target = loop {
                let Some(part) = parts.pop() else {
                    return Ok(Some((at, route)));
                };
                if part == b".." {
                    self.rely(at, route, Need::Kind);
                    self.entries[at].is_climbed = true;
                    self.entries[at].ask(files, Access::Execute);
                    is_detour = true;
                    route = route.leaving(&self.location, &self.entries[at].path);
                    at = self.entries[at].parent;
                    continue;
                }
                if at == TOP && system::is_virtual(&[b"/", part].concat(), parts.last().copied()) {
                    let path = Path::new("/").join(part).join_all(parts.drain(..).rev());
                    let Some(path) = self.leave_virtual(files, path, request, follows, act)? else {
                        return Ok(None);
                    };
                    route = Route::of(&self.location, &path);
                    break path.into_bytes();
                }
                let is_last = parts.is_empty();
                let id = self.look(files, at, part, is_last)?;
                self.entries[id].is_detoured |= is_detour;
                match self.entries[id].now.kind() {
                    Some(Kind::Link) if follows || !is_last => {
                        self.rely(id, route, Need::Kind);
                        let target = self.target(files, id)?;
                        is_detour = true;
                        if target.starts_with(b"/") {
                            (at, route) = (TOP, Route::Absolute);
                        }
                        break target;
                    }
                    Some(Kind::Folder) => at = id,
                    _ if is_last => at = id,
                    // The record has to say that the name is missing, in case the folder is not.
                    None if self.entries[id].ensuring != Ensuring::No => {
                        self.rely(id, route, Need::Kind);
                        at = id;
                    }
                    _ => {
                        self.rely(id, route, Need::Kind);
                        self.record_user(id, request.program, Act::Probe);
                        self.record_dead_end(id, act, parts.into_iter().rev());
                        return Ok(None);
                    }
                }
            };
            rest = parts
                .iter()
                .rev()
                .fold(target, |path, part| [&path[..], b"/", part].concat());
            parts = pending(&rest).collect();
        }
        Ok(None)
    }

    /// Where a path in `/proc`, `/sys` or `/dev` leads back to real files, if it does.
    fn leave_virtual(
        &mut self,
        files: &dyn Files,
        written: Path,
        Request {
            process, program, ..
        }: Request,
        follows: bool,
        act: Act,
    ) -> Result<Option<Path>, Reason> {
        let path = system::normalise(written.as_bytes().to_vec(), process);
        if act == Act::Read {
            self.read_virtual(&path, program);
        }
        let (link, rest) = match system::meaning(&path, act) {
            Meaning::Nothing => return Ok(None),
            Meaning::Link(_, []) if !follows => return Ok(None),
            Meaning::Link(link, rest) => (Path::new(format!("/proc/{process}")).join(link), rest),
            _ if self.keyed.contains(&written) || files.is_ignored(&written) => return Ok(None),
            _ if path == b"/dev/tty" && program.signs.has(Sign::MeasuresTerminal) => {
                self.measure_terminal(files);
                return Ok(None);
            }
            Meaning::OfTheMachine | Meaning::OfTheProcess if self.is_any_command => {
                self.read_system_file(files, Path::new(path), program);
                return Ok(None);
            }
            Meaning::OfTheMachine | Meaning::OfTheProcess
                if system::is_read_by_libraries(&path) =>
            {
                return Ok(None);
            }
            _ => return Err(Cause::SystemPath.about(written)),
        };
        let Some(target) = self.named_target(files, &link, &written, rest)? else {
            return Ok(None);
        };
        // A descriptor does not show by which route it was opened. If there was an unusual one, the record cannot be shared.
        let usual = Route::of(&self.location, &target);
        if let Some(id) = self.index.find(&self.entries, &target)
            && self.entries[id].routes.iter().any(|&route| route != usual)
        {
            self.pinned.get_or_insert_with(|| target.clone());
        }
        Ok(Some(Path::new([target.as_bytes(), rest].concat())))
    }

    /// The file or folder behind one of a process's links in `/proc`, if it has a path. The step gave `written`, which ends in `rest`.
    fn named_target(
        &self,
        files: &dyn Files,
        link: &Path,
        written: &Path,
        rest: &[u8],
    ) -> Result<Option<Path>, Reason> {
        // The kernel does not show a path of more than a page, for one.
        let unreadable = |error| Cause::SystemPath.about(written).because(error);
        let Some(target) = present(files.read_link_one(link)).map_err(unreadable)? else {
            return Ok(None);
        };
        let target = Path::new(target);
        let is_inherited = |stat: &Stat| {
            stat.identity()
                .is_some_and(|it| self.inherited.contains(&it))
        };
        // Nearly every such call is in a folder that the step has opened or entered, which needs no second look.
        let known = self.index.find(&self.entries, &target);
        if let Some(stat) = known.and_then(|id| self.entries[id].now.stat())
            && stat.kind == Kind::Folder
            && !is_inherited(stat)
            && !target.as_bytes().ends_with(b" (deleted)")
        {
            return Ok(Some(target));
        }
        let Some(stat) = present(files.stat_one(link, Links::Follow)).map_err(unreadable)? else {
            return Ok(None);
        };
        if is_inherited(&stat) {
            return Err(Cause::InheritedFile.about(target));
        }
        let is_named = target.is_absolute()
            && files.stat_one(&target, Links::Keep).map_or_else(
                |error| error != FileError::Absent,
                |named| named.identity() == stat.identity(),
            );
        // A pipe, a terminal or a file with no name: the step made it, or it is one of its streams.
        match rest {
            _ if is_named && stat.kind != Kind::Special => Ok(Some(target)),
            [] => Ok(None),
            _ => Err(Cause::SystemPath.about(written)),
        }
    }
}
