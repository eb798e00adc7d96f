//! Observes a step's declared inputs, and tells whether they changed while it ran.

use rustc_hash::FxHashMap;

use super::declared::{Declared, LeftOut, ScanError, children, with_stats};
use super::fence::{Fence, Reader};
use super::glob;
use crate::base::{
    Cause, ContentHash, Digest, Files, Kind, Links, Path, Reason, Stat, check_path_count, pattern,
    present, unreadable,
};
use crate::record::{Observation, State};

const USUAL_FOLDER_MODE: u32 = 0o755;

/// The inputs at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scan {
    pub observations: Vec<Observation>,
    /// The stat data behind each observation of a file or a link.
    pub stamps: Vec<Option<Fence>>,
    pub content: ContentHash,
    /// The fences to keep for next time, if they changed.
    pub fences: Option<Vec<u8>>,
}

pub fn scan(
    files: &dyn Files,
    declared: &Declared,
    fences: &[u8],
    now: i64,
) -> Result<Scan, ScanError> {
    let left_out = LeftOut::new(declared);
    let mut named: Vec<&Path> = declared.inputs.iter().collect();
    named.sort_unstable();
    named.dedup();
    let mut starts = Vec::new();
    for (&path, stat) in named.iter().zip(files.stat(&named, Links::Keep)) {
        match present(stat) {
            Ok(Some(stat)) => starts.push((path.clone(), stat)),
            _ if pattern::is_pattern(path.strip(&declared.folder).unwrap_or(path.as_bytes())) => {
                let matches = glob::expand(files, path, &declared.folder, &left_out)?;
                if matches.is_empty() {
                    return Err(ScanError::NoMatch(path.clone()));
                }
                starts.extend(matches);
                check_path_count(starts.len())?;
            }
            Ok(None) => return Err(ScanError::Missing(path.clone())),
            Err(error) => return Err(unreadable(path)(error).into()),
        }
    }
    let mut reader = Reader::new(files, fences, now);
    let walk = Walk::run(&mut reader, starts, &left_out)?;
    Ok(Scan {
        content: ContentHash::of_inputs(&walk.observations),
        observations: walk.observations,
        stamps: walk.stamps,
        fences: reader.finish(),
    })
}

/// The hash of everything at and under `path`, following links.
pub(crate) fn tree(reader: &mut Reader, path: &Path) -> Result<ContentHash, Reason> {
    let starts = with_stats(reader.files, vec![path.clone()])?;
    let walk = Walk::run(reader, starts, &LeftOut::default())?;
    Ok(ContentHash::of_inputs(&walk.observations))
}

/// A breadth-first walk with one batch of calls for each level. Sorted names make its order the same on every host.
#[derive(Default)]
struct Walk {
    observations: Vec<Observation>,
    stamps: Vec<Option<Fence>>,
    /// The first path to each folder. A link to one of them is not walked again, which also ends cycles.
    folders: FxHashMap<(u64, u64), Path>,
}

impl Walk {
    fn run(
        reader: &mut Reader,
        mut level: Vec<(Path, Stat)>,
        left_out: &LeftOut,
    ) -> Result<Self, Reason> {
        let files = reader.files;
        let mut walk = Self::default();
        while !level.is_empty() {
            check_path_count(walk.observations.len() + level.len())?;
            walk.observations.reserve(level.len());
            walk.stamps.reserve(level.len());
            walk.follow_links(files, &mut level)?;
            let to_read: Vec<_> = level
                .iter()
                .filter(|(_, stat)| stat.kind == Kind::File)
                .map(|(path, stat)| (path, stat))
                .collect();
            let mut digests = reader.digests(&to_read).into_iter();
            let mut folders = Vec::new();
            for (path, stat) in level {
                if stat.kind == Kind::Folder {
                    walk.observe_folder(&path, &stat, left_out);
                    folders.push(path);
                } else if stat.kind == Kind::File
                    && let Some(digest) = digests.next()
                {
                    let digest: Digest = digest.map_err(unreadable(&path))?;
                    walk.observe(path, State::file(digest, stat.mode), Some(&stat));
                } else {
                    return Err(Cause::SpecialFile.about(path));
                }
            }
            let mut children = children(files, &folders)?;
            children.retain(|child| !left_out.contains(child));
            level = with_stats(files, children)?;
        }
        Ok(walk)
    }

    fn observe(&mut self, path: Path, state: State, stat: Option<&Stat>) {
        self.observations.push(Observation { path, state });
        self.stamps.push(stat.map(Fence::of));
    }

    fn observe_folder(&mut self, path: &Path, stat: &Stat, left_out: &LeftOut) {
        if let Some(identity) = stat.identity() {
            self.folders.entry(identity).or_insert_with(|| path.clone());
        }
        if !left_out.above_outputs.contains(path) {
            self.observe(path.clone(), State::Folder, None);
            // `cp -a` and `tar` copy a folder's mode. The root's mode belongs to the checkout, and is not an input.
            if stat.mode != USUAL_FOLDER_MODE && !path.is_empty() {
                self.observe(path.clone(), State::Mode(stat.mode), None);
            }
        }
    }

    /// Observes each link in `level`, and replaces it with what it leads to.
    fn follow_links(
        &mut self,
        files: &dyn Files,
        level: &mut Vec<(Path, Stat)>,
    ) -> Result<(), Reason> {
        let links: Vec<_> = level
            .extract_if(.., |(_, stat)| stat.kind == Kind::Link)
            .collect();
        if links.is_empty() {
            return Ok(());
        }
        let paths: Vec<&Path> = links.iter().map(|(path, _)| path).collect();
        let answers = files
            .read_link(&paths)
            .into_iter()
            .zip(files.stat(&paths, Links::Follow));
        for ((path, link), (target, behind)) in links.into_iter().zip(answers) {
            let target = target.map_err(unreadable(&path))?;
            self.observe(path.clone(), State::Link(target), Some(&link));
            // The step cannot follow a link that dangles, loops or is denied either.
            let Ok(behind) = behind else {
                self.observe(path, State::Absent, None);
                continue;
            };
            let identity = behind.identity().filter(|_| behind.kind == Kind::Folder);
            let folder = identity.map(|identity| self.folders.entry(identity));
            match folder.map(|first| first.or_insert_with(|| path.clone()).clone()) {
                Some(first) if first != path => self.observe(path, State::Alias(first), None),
                _ => level.push((path, behind)),
            }
        }
        Ok(())
    }
}

/// Names an input that changed between two scans.
///
/// Stat data is compared as well as digests, since an edit that was undone leaves the digest as it was.
pub fn disturbed(before: &Scan, after: &Scan, outputs: &[Path]) -> Option<Reason> {
    if (before.content, &before.stamps) == (after.content, &after.stamps) {
        return None;
    }
    fn seen(
        scan: &Scan,
    ) -> impl Iterator<Item = ((&Path, &'static str), (&State, &Option<Fence>))> {
        let pairs = scan.observations.iter().zip(&scan.stamps);
        pairs.map(|(seen, stamp)| ((&seen.path, seen.state.label()), (&seen.state, stamp)))
    }
    let (was, is): (FxHashMap<_, _>, FxHashMap<_, _>) =
        (seen(before).collect(), seen(after).collect());
    // A pattern may come to match an output that the step has just made. A new name in an input folder always counts.
    let is_own_output = |path: &Path| {
        outputs.iter().any(|output| path.is_within(output))
            && !path
                .parent()
                .is_some_and(|parent| was.contains_key(&(&parent, State::Folder.label())))
    };
    let changed = seen(before).find(|(name, state)| is.get(name) != Some(state));
    let added = || seen(after).find(|(name, _)| !was.contains_key(name) && !is_own_output(name.0));
    let (name, (state, _)) = changed.or_else(added)?;
    let reason = Cause::InputDisturbed.about(name.0);
    let only_stat = was.contains_key(&name) && is.get(&name).is_some_and(|(now, _)| *now == state);
    Some(if only_stat {
        reason.because("its content is the same, but it was written, touched or hard-linked")
    } else {
        reason
    })
}
