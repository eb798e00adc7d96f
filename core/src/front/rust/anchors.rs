//! The four folders whose paths differ between checkouts and machines, and the markers that stand for them.

use crate::base::{Digest, Fields, Path, ROOT_MARKER, RUST_MARKERS, Search, mark_paths};

/// rustc, cargo and linkers escape these, or split a path at them. A folder that has one, or anything that `{:?}` escapes, keeps its path in keys and records.
const AWKWARD: &[u8] = b"\"'\\#$:=,;";
/// cargo keeps one of these in the folder of each profile.
const CARGO_LOCKS: [&str; 2] = [".cargo-lock", ".cargo-build-lock"];
/// A toolchain here shares its folder with the rest of the system.
const SYSTEM_PREFIXES: [&[u8]; 3] = [b"/", b"/usr", b"/usr/local"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor {
    Root,
    Target,
    CargoHome,
    Toolchain,
}

impl Anchor {
    pub(super) const ALL: [Self; 4] = [Self::Root, Self::Target, Self::CargoHome, Self::Toolchain];

    pub(super) fn marker(self) -> &'static [u8] {
        match self {
            Self::Root => ROOT_MARKER,
            other => RUST_MARKERS[other as usize - 1].as_bytes(),
        }
    }

    pub(super) fn name(self) -> &'static [u8] {
        &self.marker()[1..]
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Root => "the checkout",
            Self::Target => "the target folder",
            Self::CargoHome => "cargo's home",
            Self::Toolchain => "the toolchain",
        }
    }

    /// What `remap_paths` calls it.
    fn remapped(self) -> &'static [u8] {
        match self {
            Self::Root => b".",
            Self::Target => b"./target",
            Self::CargoHome => b"/cargo",
            Self::Toolchain => b"/rust",
        }
    }
}

/// The target folder that the absolute `output` is in, if cargo is building it. `triple` is the platform that it is built for.
pub fn target_folder(output: &Path, triple: &[u8], exists: impl Fn(&Path) -> bool) -> Option<Path> {
    let is_profile = |folder: &Path| CARGO_LOCKS.iter().any(|lock| exists(&folder.join(lock)));
    let above = output.ancestors().find(is_profile)?.parent()?;
    let triple = Path::new(triple.strip_suffix(b".json").unwrap_or(triple));
    match above.name() == triple.name() {
        true => above.parent(),
        false => Some(above),
    }
}

/// The folder of the toolchain that the absolute `rustc` belongs to. For rustup's proxy it is `rustup_home`, which holds them all.
pub fn toolchain_folder(
    rustc: &Path,
    rustup_home: Option<Path>,
    exists: impl Fn(&Path) -> bool,
) -> Option<Path> {
    let programs = rustc.parent()?;
    let prefix = programs.parent()?;
    match exists(&prefix.join("lib/rustlib")) {
        true => Some(prefix).filter(|prefix| !SYSTEM_PREFIXES.contains(&prefix.as_bytes())),
        false => rustup_home.filter(|_| exists(&programs.join("rustup"))),
    }
}

#[derive(Debug, Clone, Default)]
pub struct Anchors {
    /// Each folder as the step's arguments spell it, and without links where that differs. The longest path comes first.
    paths: Vec<(Anchor, Path)>,
    spelled: [Option<Path>; 4],
    /// The folders that cannot have a marker.
    awkward: Vec<(Anchor, Path)>,
}

impl Anchors {
    /// `without_links` resolves an absolute path.
    pub fn new(
        folders: impl IntoIterator<Item = (Anchor, Path)>,
        without_links: impl Fn(&Path) -> Path,
    ) -> Self {
        let is_usable = |path: &Path| {
            let text = path.as_bytes();
            text.len() > 1
                && text.starts_with(b"/")
                && path.tidy() == *path
                && str::from_utf8(text)
                    .is_ok_and(|text| format!("{text:?}").len() == text.len() + 2)
                && !text.iter().any(|byte| AWKWARD.contains(byte))
        };
        let mut all = Self::default();
        for (anchor, spelled) in folders {
            let mut forms = vec![without_links(&spelled), spelled.clone()];
            forms.dedup();
            let is_new = |form: &Path| all.paths.iter().all(|(_, known)| known != form);
            if forms.iter().all(|form| is_usable(form) && is_new(form)) {
                all.paths
                    .extend(forms.into_iter().map(|form| (anchor, form)));
                all.spelled[anchor as usize] = Some(spelled);
            } else if forms
                .iter()
                .all(|form| is_new(form) && form.is_absolute() && form.parent().is_some())
            {
                all.awkward
                    .extend(forms.into_iter().map(|form| (anchor, form)));
            }
        }
        all.paths
            .sort_by_key(|(_, path)| std::cmp::Reverse(path.as_bytes().len()));
        all
    }

    pub(super) fn spelled(&self, anchor: Anchor) -> Option<&Path> {
        self.spelled[anchor as usize].as_ref()
    }

    pub(super) fn paths(&self) -> impl DoubleEndedIterator<Item = (Anchor, &Path)> {
        self.paths.iter().map(|(anchor, path)| (*anchor, path))
    }

    /// The innermost anchor that the absolute `path` is in, and the rest of the path.
    pub(super) fn holding<'a>(&self, path: &'a Path) -> Option<(Anchor, &'a [u8])> {
        self.paths()
            .find_map(|(anchor, folder)| Some((anchor, path.strip(folder)?)))
    }

    /// Replaces each anchor with its marker wherever it starts a path in `text`.
    pub fn mark(&self, text: &[u8]) -> Vec<u8> {
        let paths = self.paths().map(|(anchor, path)| (path, anchor.marker()));
        mark_paths(text, &Vec::from_iter(paths))
    }

    /// The anchors that [`Self::mark`] finds in `text`.
    pub(super) fn marked_in(&self, text: &[u8]) -> impl Iterator<Item = Anchor> + use<> {
        let marked = self.mark(text);
        let is_there =
            move |anchor: &Anchor| memchr::memmem::find(&marked, anchor.marker()).is_some();
        Anchor::ALL.into_iter().filter(is_there)
    }

    /// The real path for one in a record that starts with a marker.
    pub fn real_path(&self, path: &Path) -> Option<Path> {
        let text = path.as_bytes().strip_prefix(b"\0")?;
        Anchor::ALL.into_iter().find_map(|anchor| {
            let rest = text.strip_prefix(anchor.name())?;
            let folder = self
                .spelled(anchor)
                .filter(|_| matches!(rest, [] | [b'/', ..]))?;
            Some(Path::new([folder.as_bytes(), rest].concat()))
        })
    }

    /// A hash that differs wherever the anchor is elsewhere.
    pub(super) fn digest(&self, anchor: Anchor) -> Digest {
        let mut fields = Fields::default();
        for (_, path) in self.paths().filter(|(one, _)| *one == anchor) {
            fields.push(path);
        }
        fields.digest("autocache 1 anchor")
    }

    /// Starts a search for the anchors' paths.
    pub fn search(&self) -> Search {
        Search::new(self.paths().map(|(_, path)| path))
    }

    /// The flags of the `remap_paths` setting. The last map that fits a path applies, so the innermost folder comes last.
    pub fn remap_flags(&self) -> Vec<Vec<u8>> {
        let all = || (self.paths.iter().chain(&self.awkward)).map(|(anchor, path)| (*anchor, path));
        let holds_another = |path: &Path| all().filter(|(_, other)| other.is_within(path)).count();
        let mut paths = Vec::from_iter(all());
        // Lengths differ between checkouts, and must not decide the order.
        paths.sort_by_key(|&(anchor, path)| (std::cmp::Reverse(holds_another(path)), anchor));
        let flag = |(anchor, path): (Anchor, &Path)| {
            [b"--remap-path-prefix", path.as_bytes(), anchor.remapped()].join(&b'=')
        };
        paths.into_iter().map(flag).collect()
    }
}
