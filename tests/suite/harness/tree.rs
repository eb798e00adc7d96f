//! A snapshot of all that the cache promises about files: names, kinds, bytes, modes and links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
enum Node {
    File {
        mode: String,
        digest: String,
        start: String,
    },
    Folder {
        mode: String,
    },
    Link {
        target: PathBuf,
    },
    Special {
        mode: String,
    },
}

pub struct Tree(BTreeMap<PathBuf, Node>);

impl Tree {
    pub(super) fn of(top: &Path) -> Tree {
        let mut nodes = BTreeMap::new();
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let node = Node::of(&path);
                if let Node::Folder { .. } = node {
                    folders.push(path.clone());
                }
                nodes.insert(path.strip_prefix(top).unwrap().to_owned(), node);
            }
        }
        Tree(nodes)
    }

    /// The regular files, relative to the top and in order.
    pub fn files(&self) -> Vec<PathBuf> {
        let nodes = self.0.iter();
        let files = nodes.filter(|(_, node)| matches!(node, Node::File { .. }));
        files.map(|(path, _)| path.clone()).collect()
    }

    #[track_caller]
    pub fn assert_same_as(&self, expected: &Tree) {
        let paths: BTreeSet<_> = self.0.keys().chain(expected.0.keys()).collect();
        let mut differences = String::new();
        for path in paths {
            let (found, wanted) = (self.0.get(path), expected.0.get(path));
            if found != wanted {
                differences += &format!("{path:?}\n  found    {found:?}\n  expected {wanted:?}\n");
            }
        }
        assert!(differences.is_empty(), "the trees differ:\n{differences}");
    }
}

impl Node {
    fn of(path: &Path) -> Node {
        let stat = path.symlink_metadata().unwrap();
        let mode = format!("{:o}", stat.mode());
        if stat.is_dir() {
            Node::Folder { mode }
        } else if stat.is_symlink() {
            let target = path.read_link().unwrap();
            Node::Link { target }
        } else if stat.is_file() {
            let bytes = fs::read(path).unwrap();
            Node::File {
                mode,
                digest: blake3::hash(&bytes).to_hex()[..16].into(),
                start: String::from_utf8_lossy(&bytes[..bytes.len().min(40)]).into(),
            }
        } else {
            Node::Special { mode }
        }
    }
}
