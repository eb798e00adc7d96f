//! A file system in memory whose clock moves only when told to, so that two writes can share a tick.

use std::cell::Cell;
use std::collections::BTreeMap;

use autocache_core::base::{Digest, FileError, FileResult, Files, Kind, Links, Path, Stat};

pub const SECOND: i64 = 1_000_000_000;

pub struct Memory {
    pub now: i64,
    pub nodes: BTreeMap<Path, (Stat, Vec<u8>)>,
    pub reads: Cell<usize>,
    pub lists: Cell<usize>,
    inodes: u64,
}

pub fn path(text: &str) -> Path {
    Path::new(text)
}

impl Memory {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let mut memory = Self {
            now: 1000 * SECOND + 1,
            nodes: BTreeMap::new(),
            reads: Cell::new(0),
            lists: Cell::new(0),
            inodes: 0,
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
        self.set(path(name), Kind::File, text);
    }

    pub fn remove(&mut self, name: &str) {
        self.nodes.remove(&path(name));
        self.set(path(name).parent().unwrap(), Kind::Folder, "");
    }

    pub fn stat_mut(&mut self, name: &str) -> &mut Stat {
        &mut self.nodes.get_mut(&path(name)).unwrap().0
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
        };
        self.nodes.insert(path, (stat, text.into()));
    }

    fn each<T>(
        &self,
        paths: &[&Path],
        answer: impl Fn(&Path, &(Stat, Vec<u8>)) -> FileResult<T>,
    ) -> Vec<FileResult<T>> {
        paths
            .iter()
            .map(|path| answer(path, self.nodes.get(path).ok_or(FileError::Absent)?))
            .collect()
    }
}

impl Files for Memory {
    fn stat(&self, paths: &[&Path], _: Links) -> Vec<FileResult<Stat>> {
        self.each(paths, |_, (stat, _)| Ok(*stat))
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.lists.set(self.lists.get() + paths.len());
        self.each(paths, |folder, _| {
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
        self.each(paths, |_, (_, bytes)| Ok(Digest::of(bytes)))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.each(paths, |_, _| Err(FileError::Other("not a link".into())))
    }
}
