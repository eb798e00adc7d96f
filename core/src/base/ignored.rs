//! The paths that `--ignore` and a project's rules make neither inputs nor outputs.

use serde::{Deserialize, Serialize};

use super::location::Location;
use super::path::Path;
use super::pattern;

/// Each pattern covers what it matches, and everything under that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ignored {
    location: Location,
    /// Each is absolute, and ends with `**`.
    patterns: Vec<Path>,
    /// A pointer, so that a host which ignores nothing does not carry the code that matches patterns.
    #[serde(skip, default = "test")]
    test: fn(&Self, &Path) -> bool,
}

fn test() -> fn(&Ignored, &Path) -> bool {
    Ignored::matches
}

impl Ignored {
    /// `patterns` are written as a record's paths are, or start with `~/`. `resolve` takes the links out of an absolute path.
    pub fn new(
        patterns: &[Path],
        location: &Location,
        home: Option<&Path>,
        resolve: &dyn Fn(&Path) -> Path,
    ) -> Option<Self> {
        let mut all = Vec::new();
        for written in patterns {
            let path = match (written.strip(&Path::new("~")), home) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => absolute(location, written),
            };
            // The tracer knows a file by its path without links.
            let names = Vec::from_iter(path.parts());
            let plain = names.iter().take_while(|name| !pattern::is_pattern(name));
            let (plain, rest) = names.split_at(plain.count());
            let folder = resolve(&Path::new("/").join_all(plain.iter().copied()));
            let real = folder.join_all(rest.iter().copied());
            all.extend([real, path].map(|path| path.join("**")));
        }
        all.sort_unstable();
        all.dedup();
        (!all.is_empty()).then(|| Self {
            location: location.clone(),
            patterns: all,
            test: test(),
        })
    }

    /// `path` is absolute, or written as a record's paths are.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        (self.test)(self, path)
    }

    fn matches(&self, path: &Path) -> bool {
        let path = absolute(&self.location, path);
        self.patterns
            .iter()
            .any(|one| pattern::matches_path(one, &path))
    }

    pub(crate) fn patterns(&self) -> &[Path] {
        &self.patterns
    }
}

/// The absolute form of `path`, in which each `..` has cancelled the name before it.
fn absolute(location: &Location, path: &Path) -> Path {
    let step = |path: Path, name: &[u8]| match name {
        b".." => path.parent().unwrap_or(path),
        b"." => path,
        _ => path.join(name),
    };
    location.absolute(path).parts().fold(Path::new("/"), step)
}
