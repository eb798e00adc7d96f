//! What a macro or a build script may do that the preloaded library cannot see, judged from its symbols and its own sources.

use memchr::memmem;

use super::dependency_file::DependencyFile;
use crate::base::{Path, show};
use crate::tools::{Ask, Asks};

/// Each ability with the symbols of Rust's library that show it, and the words that do in a source. Symbols cover a program's
/// dependencies, but a profile may strip them.
#[rustfmt::skip]
const SIGNS: [(Ability, &[&str], &[&str]); 5] = [
    (Ability::ListsVariables, &["3std3env4vars"], &["env::vars", " vars()", "vars_os()"]),
    (
        Ability::AsksForTimes,
        &["8Metadata8modified", "8Metadata7created", "5mtime", "8st_mtime", "5ctime", "8st_ctime"],
        &[".modified()", ".created()", ".mtime()", ".ctime()", "st_mtime", "st_ctime", "from_last_modification_time"],
    ),
    (
        Ability::UsesModes,
        &["\0chmod", "fchmodat", "umask", "set_perm", "Metadata11permissions", "Ext$GT$4mode", "Ext4mode", "7st_mode"],
        &["permissions(", ".mode(", "st_mode", "chmod"],
    ),
    (Ability::CopiesModes, &["fchmod"], &["fs::copy"]),
    (Ability::ReadsArguments, &[], &["env::args", "args_os()"]),
];

/// The functions with which a macro asks about the machine. Its system calls cannot be told from those of rustc.
#[rustfmt::skip]
const OF_MACROS: [(Ask, &[&str]); 7] = [
    (Ask::HostName, &["\0gethostname", "\0uname"]),
    (Ask::Kernel, &["\0uname"]),
    (Ask::User, &["\0getuid", "\0geteuid", "\0getgid", "\0getegid", "\0getlogin", "\0getgroups"]),
    (Ask::Processors, &["\0sched_getaffinity", "\0get_nprocs", "available_parallelism", "num_cpus"]),
    (Ask::Memory, &["\0sysinfo"]),
    (Ask::Limits, &["\0getrlimit", "\0prlimit"]),
    (Ask::Network, &["\0getifaddrs", "\0if_nameindex"]),
];
/// No call shows that a program asks the processor what it is.
const FEATURES: &[&str] = &["raw_cpuid", "_feature_detected!", "__cpuid"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ability {
    ListsVariables,
    /// Those of files.
    AsksForTimes,
    /// It sets or reads those of files.
    UsesModes,
    /// It copies a file, whose mode goes with it.
    CopiesModes,
    ReadsArguments,
}

/// Reads the files that a step read. Each path is absolute.
pub trait Inputs {
    /// Passes a file's bytes on, piece by piece.
    fn feed(&self, path: &Path, take: &mut dyn FnMut(&[u8]));

    /// The names of the functions that were linked into a program or a library, each after a NUL.
    fn symbols(&self, path: &Path) -> Vec<u8>;

    /// It is empty if there is no such file.
    fn read(&self, path: &Path) -> Vec<u8> {
        let mut text = Vec::new();
        self.feed(path, &mut |piece| text.extend_from_slice(piece));
        text
    }
}

fn has(text: &[u8], words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| memmem::find(text, word.as_bytes()).is_some())
}

pub(super) fn asks(symbols: &[u8], sources: &[u8], is_macro: bool) -> Asks {
    let of_macro = OF_MACROS
        .iter()
        .filter(|(_, names)| is_macro && has(symbols, names));
    // Libraries such as `memchr` ask only to choose a faster way to the same result, so only its own sources count.
    of_macro
        .map(|(ask, _)| *ask)
        .chain(has(sources, FEATURES).then_some(Ask::Features))
        .chain(
            abilities(symbols, sources)
                .filter_map(|it| (it == Ability::AsksForTimes).then_some(Ask::FileTimes)),
        )
        .collect()
}

pub(super) fn abilities(symbols: &[u8], sources: &[u8]) -> impl Iterator<Item = Ability> {
    let shown = SIGNS
        .into_iter()
        .filter(move |(_, names, words)| has(symbols, names) || has(sources, words));
    // To assume this one costs hits only under another umask.
    let sets_modes = has(symbols, &["fchmod"]) && !has(symbols, &["2fs4copy"]);
    let assumed = (symbols.is_empty() || sets_modes).then_some(Ability::UsesModes);
    shown.map(|(ability, ..)| ability).chain(assumed)
}

/// The sources of the macro or the build script at `program`, in one text. cargo leaves their list beside it, with paths from the
/// workspace's folder, which is the current `folder` or one above it.
pub(super) fn sources_of(program: &Path, folder: &Path, inputs: &dyn Inputs) -> Vec<u8> {
    let (beside, name) = (program.parent().unwrap_or_default(), show(program.name()));
    let hash = show(
        beside
            .name()
            .rsplit(|&byte| byte == b'-')
            .next()
            .unwrap_or_default(),
    );
    let lists = match name
        .strip_prefix("lib")
        .and_then(|name| name.strip_suffix(".so"))
    {
        Some(stem) => vec![format!("{stem}.d")],
        None => vec![
            format!("{}-{hash}.d", name.replace('-', "_")),
            format!("{name}.d"),
        ],
    };
    let lists = Vec::from_iter(
        lists
            .iter()
            .flat_map(|list| inputs.read(&beside.join(list))),
    );
    let read = |source: &Path| {
        let starts = [folder.clone()].into_iter().chain(folder.ancestors());
        let paths = starts.map(|start| {
            if source.is_absolute() {
                source.clone()
            } else {
                start.join(source)
            }
        });
        paths
            .map(|path| inputs.read(&path))
            .find(|text| !text.is_empty())
    };
    let mut texts = Vec::from_iter(
        DependencyFile::parse(&lists)
            .sources
            .iter()
            .filter_map(read),
    );
    // The list also has what `include_bytes!` read.
    texts.retain(|text| !text.contains(&0));
    texts.join(&b'\n')
}
