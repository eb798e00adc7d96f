//! Files in memory, which note every question that they are asked.

use std::cell::RefCell;
use std::collections::BTreeMap;

use autocache_core::base::{Digest, FileError, FileResult, Files, Kind, Links, Path, Stat};

#[derive(Clone, Debug)]
pub struct Node {
    pub stat: Stat,
    /// A file's bytes, or a link's target.
    pub bytes: Vec<u8>,
}

impl Node {
    pub fn new(kind: Kind, bytes: impl Into<Vec<u8>>, time: i64) -> Self {
        let bytes = bytes.into();
        let stat = Stat {
            kind,
            mode: 0o644,
            size: bytes.len() as u64,
            mtime: time,
            ctime: Some(time),
            birth: None,
            inode: Some(u64::MAX),
            device: Some(7),
            is_reliable: true,
        };
        Self { stat, bytes }
    }
}

#[derive(Clone, Default)]
pub struct Memory {
    pub nodes: BTreeMap<Path, Node>,
    questions: RefCell<Vec<String>>,
}

impl Memory {
    /// What was asked since the last call of this.
    pub fn questions(&self) -> Vec<String> {
        self.questions.take()
    }

    fn answer<T>(
        &self,
        question: &str,
        paths: &[&Path],
        each: impl Fn(&Path, &Node) -> Option<T>,
    ) -> Vec<FileResult<T>> {
        self.questions
            .borrow_mut()
            .push(format!("{question} {paths:?}"));
        let answer = |path: &&Path| {
            let node = self.nodes.get(path).ok_or(FileError::Absent)?;
            each(path, node).ok_or_else(|| FileError::Other(format!("cannot {question} {path}")))
        };
        paths.iter().map(answer).collect()
    }
}

impl Files for Memory {
    /// Every link here leads somewhere forbidden.
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.answer(&format!("stat ({links:?})"), paths, |_, node| {
            Some(node.stat).filter(|stat| stat.kind != Kind::Link || links == Links::Keep)
        })
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.answer("list", paths, |folder, node| {
            let children = self
                .nodes
                .keys()
                .rev()
                .filter(|path| path.parent().as_ref() == Some(folder));
            let names = children.filter_map(|path| path.parts().next_back().map(<[u8]>::to_vec));
            (node.stat.kind == Kind::Folder).then(|| names.collect())
        })
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.answer("read", paths, |_, node| {
            (node.stat.kind == Kind::File).then(|| Digest::of(&node.bytes))
        })
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.answer("follow", paths, |_, node| {
            (node.stat.kind == Kind::Link).then(|| node.bytes.clone())
        })
    }
}
