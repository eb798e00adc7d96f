//! Expands an input that is a pattern.

use std::collections::VecDeque;

use fast_glob::ErrorKind::{BraceNestingTooDeep, TooManyBraceGroups};

use super::declared::{LeftOut, ScanError, children, with_stats};
use crate::base::pattern::{is_pattern, matches};
use crate::base::{Cause, Files, Kind, Links, Path, Stat, check_path_count, present, unreadable};

/// The paths that match `pattern`, sorted. The parts that it shares with the current `folder` are plain names.
pub(crate) fn expand(
    files: &dyn Files,
    pattern: &Path,
    folder: &Path,
    left_out: &LeftOut,
) -> Result<Vec<(Path, Stat)>, ScanError> {
    if pattern.as_bytes().windows(3).any(|start| start == b"[[:") {
        return Err(ScanError::NamedClass(pattern.clone()));
    }
    // `fast_glob` would miss some names that such a pattern matches.
    let mut faults = pattern
        .parts()
        .filter_map(|part| fast_glob::validate(part).err());
    if faults.any(|fault| matches!(fault.kind, BraceNestingTooDeep | TooManyBraceGroups)) {
        let why = "one name in it has more than 10 groups in braces";
        return Err(Cause::NotUnderstood.about(pattern).because(why).into());
    }
    let plain = pattern
        .parts()
        .zip(folder.parts())
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    let count = pattern.parts().count();
    let mut found = vec![Path::new(if pattern.is_absolute() { "/" } else { "" })];
    for (index, part) in pattern.parts().enumerate() {
        found = match part {
            _ if index < plain || !is_pattern(part) => {
                found.iter().map(|path| path.join(part)).collect()
            }
            // An input folder is read whole, so a final `**` has nothing left to do.
            b"**" if index + 1 == count => found,
            b"**" => folders_under(files, found, left_out)?,
            _ => {
                let mut inside = children(files, &found)?;
                inside.retain(|path| path.name() != b".git" && matches(part, path.name()));
                inside
            }
        };
    }
    found.retain(|path| !left_out.is_in_store(path));
    found.sort_unstable();
    found.dedup();
    Ok(with_stats(files, found)?)
}

/// `starts` and every folder under them. Links are followed, but not into a folder that the walk is already inside.
fn folders_under(
    files: &dyn Files,
    starts: Vec<Path>,
    left_out: &LeftOut,
) -> Result<Vec<Path>, ScanError> {
    // Beside each folder: its identity, and the position of the folder that it was found in.
    let (mut folders, mut ways) = (Vec::new(), Vec::<(Option<_>, Option<usize>)>::new());
    // Links can make any number of paths to one file, so every name that is met counts towards the limit.
    let mut met = 0;
    let mut batches = VecDeque::from([(starts, None)]);
    while let Some((paths, parent)) = batches.pop_front() {
        let stats = files.stat_all(&paths, Links::Follow);
        for (path, stat) in paths.into_iter().zip(stats) {
            let stat = present(stat).map_err(unreadable(&path))?;
            let Some(stat) = stat.filter(|stat| stat.kind == Kind::Folder) else {
                continue;
            };
            let identity = stat.identity();
            let mut above = std::iter::successors(parent, |&at: &usize| ways[at].1);
            if identity.is_some() && above.any(|at| ways[at].0 == identity) {
                continue;
            }
            let mut inside = children(files, std::slice::from_ref(&path))?;
            inside.retain(|child| !left_out.contains(child));
            met += inside.len();
            check_path_count(met)?;
            batches.push_back((inside, Some(folders.len())));
            ways.push((identity, parent));
            folders.push(path);
        }
    }
    Ok(folders)
}
