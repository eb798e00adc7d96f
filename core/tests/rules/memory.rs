//! A file system in memory whose clock moves only when told to, so that two writes can share a tick.

use std::cell::Cell;
use std::collections::BTreeMap;

use autocache_core::base::{Digest, FileError, FileResult, Files, Kind, Links, Path, Stat};

pub const SECOND: i64 = 1_000_000_000;

/// Relative paths start here.
pub const ROOT: &str = "/work/root";

#[derive(Default)]
pub struct Memory {
    pub now: i64,
    nodes: BTreeMap<Path, (Stat, Vec<u8>)>,
    pub reads: Cell<usize>,
    pub lists: Cell<usize>,
    pub stats: Cell<usize>,
    inodes: u64,
}

pub fn path(text: &str) -> Path {
    Path::new(text)
}

impl Memory {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let mut memory = Self {
            now: 1000 * SECOND + 1,
            ..Self::default()
        };
        files
            .iter()
            .for_each(|(name, text)| memory.write(name, text));
        memory
    }

    pub fn age(&mut self) {
        self.now += 10 * SECOND;
    }

    pub fn write(&mut self, name: &str, text: &str) {
        self.put(name, Kind::File, text);
    }

    /// `text` is a file's bytes or a link's target.
    pub fn put(&mut self, name: &str, kind: Kind, text: &str) {
        self.set(self.resolve(&path(name), Links::Follow), kind, text);
    }

    pub fn remove(&mut self, name: &str) {
        let path = self.resolve(&path(name), Links::Keep);
        self.nodes.retain(|other, _| !other.is_within(&path));
        self.set(path.parent().unwrap(), Kind::Folder, "");
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let [old, new] = [from, to].map(|name| self.resolve(&path(name), Links::Keep));
        for (path, node) in self.nodes.clone() {
            self.nodes
                .extend(path.strip(&old).map(|rest| (new.join(rest), node)));
        }
        self.remove(from);
        self.set(new.parent().unwrap(), Kind::Folder, "");
    }

    pub fn stat_mut(&mut self, name: &str) -> &mut Stat {
        let path = self.resolve(&path(name), Links::Keep);
        &mut self.nodes.get_mut(&path).unwrap().0
    }

    /// The absolute path with no `..` in it, and no link except perhaps at the end.
    fn resolve(&self, name: &Path, links: Links) -> Path {
        let mut at = path(if name.is_absolute() { "/" } else { ROOT });
        let mut parts = name.parts().peekable();
        while let Some(part) = parts.next() {
            let follows = links == Links::Follow || parts.peek().is_some();
            at = match self.nodes.get(&at.join(part)) {
                _ if part == b".." => at.parent().unwrap_or(at),
                Some((stat, target)) if stat.kind == Kind::Link && follows => {
                    let start = if target[0] == b'/' { path("") } else { at };
                    self.resolve(&start.join(target), Links::Follow)
                }
                _ => at.join(part),
            };
        }
        at
    }

    fn set(&mut self, path: Path, kind: Kind, text: &str) {
        let old = self.nodes.get(&path).map(|(stat, _)| *stat);
        if let (None, Some(parent)) = (old, path.parent()) {
            self.set(parent, Kind::Folder, "");
        }
        self.inodes += 1;
        let stat = Stat {
            kind,
            mode: if kind == Kind::Folder { 0o755 } else { 0o644 },
            size: text.len() as u64,
            mtime: self.now,
            ctime: Some(self.now),
            birth: None,
            inode: old.map_or(Some(self.inodes), |old| old.inode),
            device: Some(1),
            is_reliable: true,
        };
        self.nodes.insert(path, (stat, text.into()));
    }

    fn each<T>(
        &self,
        paths: &[&Path],
        links: Links,
        answer: impl Fn(&Path, &(Stat, Vec<u8>)) -> FileResult<T>,
    ) -> Vec<FileResult<T>> {
        paths
            .iter()
            .map(|path| self.resolve(path, links))
            .map(|path| answer(&path, self.nodes.get(&path).ok_or(FileError::Absent)?))
            .collect()
    }
}

impl Files for Memory {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.stats.set(self.stats.get() + paths.len());
        self.each(paths, links, |_, (stat, _)| Ok(*stat))
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.lists.set(self.lists.get() + paths.len());
        self.each(paths, Links::Follow, |folder, _| {
            let children = self
                .nodes
                .keys()
                .rev()
                .filter(|child| child.parent().as_ref() == Some(folder));
            Ok(children
                .map(|child| child.parts().next_back().unwrap().to_vec())
                .collect())
        })
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.reads.set(self.reads.get() + paths.len());
        self.each(paths, Links::Follow, |_, (_, bytes)| Ok(Digest::of(bytes)))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.each(paths, Links::Keep, |_, (stat, target)| match stat.kind {
            Kind::Link => Ok(target.clone()),
            _ => Err(FileError::Other("not a link".into())),
        })
    }
}
