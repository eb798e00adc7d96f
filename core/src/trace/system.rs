//! What kind of thing a path in `/proc`, `/sys` or `/dev` is.

use super::call::Act;
use crate::base::pattern::matches_any;
use crate::base::{Condition, Path};

/// Devices that hold nothing, and the precompiled form that gcc looks for when one is its source.
const EMPTY_DEVICES: &[&str] = &["/dev/{null,zero,full,null.gch}"];
const RANDOM_DEVICES: &[&str] = &["/dev/{random,urandom,hwrng}"];

/// What C libraries and coreutils read, whatever the program is.
const READ_BY_LIBRARIES: &[&str] = &[
    "/proc/{filesystems,mounts}",
    "/proc/self/{auxv,cgroup,maps,mountinfo,mounts,fd}",
    "/proc/sys/crypto/fips_enabled",
    "/proc/sys/kernel/{cap_last_cap,ngroups_max}",
    "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu{,/online,/possible,/present}",
    "/sys/fs/cgroup/**/{cgroup.controllers,cpu.max,cpu.cfs_*_us}",
    "/sys/fs/selinux",
    "/sys/kernel/mm/transparent_hugepage/*",
];

/// The machine's size, load, limits and network interfaces, and what it is.
const OF_THE_MACHINE: &[&str] = &[
    "/proc/{cgroups,cpuinfo,filesystems,loadavg,meminfo,mounts,stat,swaps,uptime,version,version_signature,vmstat,zoneinfo}",
    "/proc/{pressure,sys}/**",
    "/proc/{,self/}net/{dev,if_inet6,ipv6_route,route}",
    "/proc/self/{cgroup,mountinfo,mounts}",
    "/sys/{class/net,devices/system,devices/virtual/net,fs/cgroup,fs/selinux,hypervisor,kernel/mm}{,/**}",
];

/// What describes a process itself. The other entries lead to files, to its memory or to the network.
const OF_THE_PROCESS: &[&str] = &[
    "/proc/self{,/task/*}/{auxv,children,cmdline,comm,coredump_filter,cpuset,environ,io,limits,loginuid,maps,numa_maps}",
    "/proc/self{,/task/*}/{oom_adj,oom_score,oom_score_adj,sched,schedstat,smaps,smaps_rollup,stat,statm,status,uid_map,gid_map}",
    "/proc/self/{fd,fdinfo,fdinfo/*,task,task/*,attr/current}",
];

/// The settings that a process may change for itself.
const OWN_SETTINGS: &[&str] =
    &["/proc/self{,/task/*}/{comm,coredump_filter,oom_adj,oom_score_adj}"];

/// Folders on the way to those, and terminals, which `ttyname` looks up.
const VISIBLE: &[&str] = &[
    "/dev{,/fd,/tty,/pts,/pts/*}",
    "/proc{,/self,/self/task,/self/task/*}",
    "/sys{,/class,/devices,/fs,/kernel}",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Nothing,
    RandomNumbers,
    Terminal,
    OfTheMachine,
    OfTheProcess,
    Unaccountable,
}

/// Whether `path`, a child of `/`, is a virtual file system. `next` is the name after it, since `/dev/shm` holds real files.
pub(super) fn is_virtual(path: &[u8], next: Option<&[u8]>) -> bool {
    matches!(path, b"/proc" | b"/sys") || (path == b"/dev" && next != Some(b"shm"))
}

/// The same, for any absolute path.
pub fn is_in_virtual_file_system(path: &[u8]) -> bool {
    let mut names = path.split(|&byte| byte == b'/').skip(1);
    let top = names.next().unwrap_or_default();
    path.get(..=top.len())
        .is_some_and(|top| is_virtual(top, names.next()))
}

pub(super) fn is_read_by_libraries(path: &[u8]) -> bool {
    matches_any(READ_BY_LIBRARIES, path)
}

/// Reading such a path never blocks, and changes nothing.
pub fn is_of_the_machine(path: &[u8]) -> bool {
    matches_any(OF_THE_MACHINE, path) && !climbs(path)
}

fn climbs(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').any(|name| name == b"..")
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

/// One of a process's links, such as `fd/3`, and the rest of the path.
pub(super) fn own_link(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let own = path.strip_prefix(b"/proc/self/")?;
    let parts = if own.starts_with(b"fd/") { 2 } else { 1 };
    let (link, rest) = own.split_at(
        memchr::memchr_iter(b'/', own)
            .nth(parts - 1)
            .unwrap_or(own.len()),
    );
    (parts == 2 || matches!(link, b"cwd" | b"exe" | b"root")).then_some((link, rest))
}

/// What a record can observe of the answer to a call on `path`.
pub(super) fn condition_at(path: &Path, act: Act) -> Option<Condition> {
    match meaning(path.as_bytes(), act) {
        Meaning::OfTheMachine => Some(Condition::SystemFile(path.clone())),
        Meaning::Terminal => Some(Condition::TerminalWidth),
        _ => None,
    }
}

pub(super) fn meaning(path: &[u8], act: Act) -> Meaning {
    let is_in = |patterns: &[&str]| matches_any(patterns, path) && !climbs(path);
    match act {
        _ if is_in(EMPTY_DEVICES) => Meaning::Nothing,
        _ if is_in(RANDOM_DEVICES) => match act.is_lookup() {
            true => Meaning::Nothing,
            false => Meaning::RandomNumbers,
        },
        Act::Probe | Act::Stat | Act::TestAccess(_) if is_in(VISIBLE) || is_in(OF_THE_PROCESS) => {
            Meaning::Nothing
        }
        Act::Probe | Act::Stat | Act::TestAccess(_) | Act::Read | Act::List
            if is_of_the_machine(path) =>
        {
            Meaning::OfTheMachine
        }
        // Programs list their descriptors to close them.
        Act::Read | Act::List if path == b"/proc/self/fd" => Meaning::Nothing,
        Act::Read | Act::List if is_in(OF_THE_PROCESS) => Meaning::OfTheProcess,
        Act::Overwrite { .. } | Act::Write | Act::Edit if is_in(OWN_SETTINGS) => Meaning::Nothing,
        // bash opens the terminal like this whenever it starts, and closes it again.
        Act::Attach if path == b"/dev/tty" => Meaning::Nothing,
        _ if path == b"/dev/tty" => Meaning::Terminal,
        _ => Meaning::Unaccountable,
    }
}
