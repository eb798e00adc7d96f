//! What the targets share.

use autocache_core::base::{
    Digest, FileError, FileResult, Files, Kind, Links, Location, Path, Stat,
};
use autocache_core::front::EnvironmentRules;
use autocache_core::front::cc::{Compile, Compiler, Driver, Invocation};

pub const NOW: i64 = 1_000_000_000_000;

/// The frame of `docs/format.md` around `body`, which gets it past the checksum.
pub fn seal(kind: &str, body: &[u8]) -> Vec<u8> {
    let checksum = blake3::derive_key(&format!("autocache 1 {kind}"), body);
    [&(body.len() as u32).to_le_bytes()[..], &checksum, body].concat()
}

pub fn location(root: &str, folder: &str) -> Location {
    Location {
        root: Path::new(root),
        folder: Path::new(folder),
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
    }
}

/// A file system in which a path's length decides what is there, so that the fuzzer can choose.
pub struct ByLength;

fn each<T>(paths: &[&Path], answer: impl Fn(Kind) -> T) -> Vec<FileResult<T>> {
    let found = |path: &&Path| match path.as_bytes().len() % 6 {
        0 => Ok(Kind::Folder),
        1 => Ok(Kind::File),
        2 => Ok(Kind::Link),
        3 => Err(FileError::Absent),
        4 => Ok(Kind::Special),
        _ => Err(FileError::Other("denied".into())),
    };
    paths.iter().map(|path| found(path).map(&answer)).collect()
}

impl Files for ByLength {
    fn stat(&self, paths: &[&Path], _: Links) -> Vec<FileResult<Stat>> {
        each(paths, |kind| Stat {
            kind,
            mode: 0,
            size: 0,
            mtime: 1,
            ctime: Some(1),
            birth: None,
            inode: Some(0),
            device: Some(0),
            is_reliable: true,
        })
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        each(paths, |_| Vec::new())
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        each(paths, |_| Digest::from_bytes([0; 32]))
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        each(paths, |_| b"a".into())
    }
}

/// The parts of an input that has a NUL between them.
pub fn texts(input: &[u8]) -> Vec<&[u8]> {
    input.split(|&byte| byte == 0).collect()
}

/// A command's words, one on each line.
pub fn words(text: &[u8]) -> Vec<Vec<u8>> {
    text.split(|&byte| byte == b'\n').map(Vec::from).collect()
}

/// Calls `then` with a compile by gcc in a fixed place.
pub fn with_invocation(compile: &Compile, then: impl FnOnce(Invocation)) {
    let compiler = Compiler {
        name: "gcc".into(),
        path: Path::new("/bin/gcc"),
        digest: Digest::from_bytes([0; 32]),
        driver: Driver::Known,
        helpers: Vec::new(),
    };
    then(Invocation {
        compiler: &compiler,
        compile,
        environment: &[],
        rules: &EnvironmentRules::default(),
        location: &location("/r", "/b"),
        build: None,
        moved: &Default::default(),
        logical_folder: None,
        platform: "fuzz",
        umask: 0o22,
        is_at_terminal: false,
        processor: None,
        farm: None,
    });
}
