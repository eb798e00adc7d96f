//! What lies at a step's declared outputs at one moment.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::fence::Fence;
use crate::files::{Files, Kind, Links, Stat, present};
use crate::inputs::{Declared, ScanError, children, with_stats};
use crate::path::Path;
use crate::reason::{Cause, Reason, unreadable};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// What lies at and beneath one path that the user named.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    pub named: Path,
    /// The named path's own stat data, when it is a link.
    pub link: Option<Stat>,
    /// Where the named path leads. No link beneath it is followed.
    pub base: Path,
    /// Parents come before their children.
    pub found: Vec<Found>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// Relative to the base, which is itself the empty path.
    pub path: Path,
    pub stat: Stat,
    /// Set by [`baseline`] for a file that the run may delete, and for one so young that a write might not move its times.
    pub digest: Option<Digest>,
}

/// Drops each path that repeats another or lies beneath one, and sorts the rest.
pub fn outermost(paths: &[Path]) -> Vec<Path> {
    let all: FxHashSet<&Path> = paths.iter().collect();
    let is_inner = |path: &Path| {
        path.ancestors()
            .any(|above| all.contains(&above) && path.is_within(&above))
    };
    let mut outermost: Vec<Path> = all
        .iter()
        .copied()
        .filter(|path| !is_inner(path))
        .cloned()
        .collect();
    outermost.sort_unstable();
    outermost
}

/// Surveys the declared outputs, to see whether a record fits them.
pub fn survey(files: &dyn Files, declared: &Declared) -> Result<Vec<Survey>, Reason> {
    outermost(&declared.outputs)
        .into_iter()
        .map(|named| Survey::take(files, named, declared.store.as_ref()))
        .collect()
}

/// Surveys the declared outputs just before a run, so that what the run writes can be told afterwards.
pub fn baseline(files: &dyn Files, declared: &Declared, now: i64) -> Result<Vec<Survey>, Reason> {
    let mut surveys = survey(files, declared)?;
    for Survey { base, found, .. } in &mut surveys {
        let mut wanted: Vec<&mut Found> = found
            .iter_mut()
            .filter(|found| found.stat.kind == Kind::File)
            .collect();
        wanted.retain(|found| !found.path.is_empty() || !Fence::of(&found.stat).is_settled(now));
        let paths: Vec<Path> = wanted.iter().map(|found| base.join(&found.path)).collect();
        for (found, digest) in wanted
            .into_iter()
            .zip(files.digest(&paths.iter().collect::<Vec<_>>()))
        {
            found.digest = digest.ok();
        }
    }
    Ok(surveys)
}

impl Survey {
    pub(crate) fn take(
        files: &dyn Files,
        named: Path,
        store: Option<&Path>,
    ) -> Result<Self, Reason> {
        let mut survey = Self {
            base: named.clone(),
            named,
            link: None,
            found: Vec::new(),
        };
        let Some(stat) = survey.resolve(files)? else {
            return Ok(survey);
        };
        let mut level = vec![(survey.base.clone(), stat)];
        while !level.is_empty() {
            ScanError::check_count(survey.found.len() + level.len())?;
            let mut folders = Vec::new();
            for (path, stat) in level {
                let relative = path.as_bytes()[survey.base.as_bytes().len()..].to_vec();
                let relative = Path::new(relative.strip_prefix(b"/").unwrap_or(&relative));
                survey.found.push(Found {
                    path: relative,
                    stat,
                    digest: None,
                });
                folders.extend((stat.kind == Kind::Folder).then_some(path));
            }
            let mut children = children(files, &folders)?;
            children.retain(|child| Some(child) != store);
            level = with_stats(files, children)?;
        }
        Ok(survey)
    }

    /// Moves the base along the links at the named path, and returns what is there.
    fn resolve(&mut self, files: &dyn Files) -> Result<Option<Stat>, Reason> {
        for _ in 0..=MAX_LINKS {
            let failed = |error| unreadable(&self.named, error);
            match present(files.stat_one(&self.base, Links::Keep)).map_err(failed)? {
                Some(stat) if stat.kind == Kind::Link => {
                    self.link.get_or_insert(stat);
                    let target = Path::new(files.read_link_one(&self.base).map_err(failed)?);
                    let start = if target.is_absolute() {
                        Path::new("/")
                    } else {
                        self.base.parent().unwrap_or_default()
                    };
                    self.base = target
                        .parts()
                        .filter(|part| *part != b".")
                        .fold(start, |path, part| path.join(part));
                }
                other => return Ok(other),
            }
        }
        Err(Cause::Unreadable
            .about(&self.named)
            .because("too many levels of links"))
    }

    /// The same moment as a step sees it that replaces a link at the named path, and does not write through it.
    pub(crate) fn unfollowed(&self) -> Self {
        let Some(stat) = self.link else {
            return self.clone();
        };
        let found = vec![Found {
            path: Path::default(),
            stat,
            digest: None,
        }];
        Self {
            named: self.named.clone(),
            link: None,
            base: self.named.clone(),
            found,
        }
    }
}
