//! What a step may use in `/proc`, `/sys` and `/dev`. `docs/tracing.md` lists the same paths.

use super::call::Act;
use crate::base::pattern;

/// Devices that hold nothing.
const EMPTY_DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

/// What C libraries, coreutils and language runtimes read to size themselves.
const READABLE: &[&str] = &[
    "/proc/filesystems",
    "/proc/mounts",
    "/proc/self/{auxv,cgroup,maps,mountinfo,mounts,fd}",
    "/proc/sys/crypto/fips_enabled",
    "/proc/sys/kernel/{cap_last_cap,ngroups_max}",
    "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu",
    "/sys/devices/system/cpu/{online,possible,present}",
    "/sys/fs/cgroup/**/{cgroup.controllers,cpu.max,cpu.cfs_*_us}",
    "/sys/fs/selinux",
    "/sys/kernel/mm/transparent_hugepage/*",
];

/// Folders on the way to those, and terminals, which `ttyname` looks up.
const VISIBLE: &[&str] = &[
    "/dev",
    "/dev/fd",
    "/dev/tty",
    "/dev/pts",
    "/dev/pts/*",
    "/proc",
    "/proc/self",
    "/sys",
];

pub(super) enum Meaning<'a> {
    Nothing,
    /// One of a process's links, such as `fd/3`, and the rest of the path.
    Link(Vec<u8>, &'a [u8]),
    Unaccountable,
}

/// Whether `path`, a child of `/`, is a virtual file system. `next` is the name after it, since `/dev/shm` holds real files.
pub(super) fn is_virtual(path: &[u8], next: Option<&[u8]>) -> bool {
    matches!(path, b"/proc" | b"/sys") || (path == b"/dev" && next != Some(b"shm"))
}

/// Rewrites each path that leads to a process's own folder in `/proc` to start with `/proc/self`.
pub(super) fn normalise(path: Vec<u8>, process: u32) -> Vec<u8> {
    let own = format!("/proc/{process}");
    let aliases = [
        (own.as_str(), "/proc/self"),
        ("/proc/thread-self", "/proc/self"),
        ("/dev/fd", "/proc/self/fd"),
        ("/dev/stdin", "/proc/self/fd/0"),
        ("/dev/stdout", "/proc/self/fd/1"),
        ("/dev/stderr", "/proc/self/fd/2"),
    ];
    let rewritten = aliases.iter().find_map(|(old, new)| {
        let rest = path.strip_prefix(old.as_bytes())?;
        matches!(rest, [] | [b'/', ..]).then(|| [new.as_bytes(), rest].concat())
    });
    rewritten.unwrap_or(path)
}

pub(super) fn meaning(path: &[u8], act: Act) -> Meaning<'_> {
    if let Some(own) = path.strip_prefix(b"/proc/self/") {
        let parts = if own.starts_with(b"fd/") { 2 } else { 1 };
        let end = memchr::memchr_iter(b'/', own)
            .nth(parts - 1)
            .unwrap_or(own.len());
        let (link, rest) = own.split_at(end);
        if parts == 2 || matches!(link, b"cwd" | b"exe" | b"root") {
            return Meaning::Link(link.to_vec(), rest);
        }
    }
    let is_in = |patterns: &[&str]| pattern::matches_any(patterns, path);
    let is_harmless = is_in(EMPTY_DEVICES)
        || match act {
            Act::Probe | Act::Stat | Act::TestAccess(_) => is_in(VISIBLE) || is_in(READABLE),
            Act::Read | Act::List => is_in(READABLE),
            // bash opens the terminal like this whenever it starts, and closes it again.
            Act::Attach => path == b"/dev/tty",
            _ => false,
        };
    if is_harmless {
        Meaning::Nothing
    } else {
        Meaning::Unaccountable
    }
}
