//! What each watched system call means for the files that a step depends on.

use std::ffi::c_long;

use autocache_core::trace::{Act, Follow, Question, Rename};
use libc::*;

use super::sockets::{SocketCall, Span, Use};
use super::syscalls::{NEW_NAMESPACES, SET_FILE_FLAGS, USE_A_DESCRIPTOR};
use crate::platform::shared::{JOIN, NO_FOLDER, NOTICE, RESOLVE};

pub(super) const CHANGED_NAMESPACES: &str = "changed its mounts or namespaces";
pub(super) const USED_QUEUE: &str = "used shared memory or a message queue";
pub(super) const INTERRUPTED: &str = "had a call interrupted by a signal";
pub(super) const CHANGED_USER: &str = "changed its user, groups or capabilities";

/// A path argument, or with no `address` the descriptor itself.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) folder: c_int,
    pub(super) address: u64,
    pub(super) follow: Follow,
}

impl Operand {
    /// For a path that is not in an argument of its own.
    pub(super) fn in_current_folder(follow: Follow) -> Self {
        Self {
            folder: AT_FDCWD,
            address: 0,
            follow,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Ids {
    User,
    Group,
}

pub(super) enum Call {
    Access(Operand, Act),
    /// The same, with a mode for the file that lets others in, and is not left to the umask.
    AccessWithMode(Operand, Act),
    Rename(Operand, Operand, Rename),
    /// `renameat2` with a flag that does more than move a file.
    Swap,
    Link(Operand, Operand),
    /// `openat2`, whose flags are in memory.
    OpenHow(Operand, u64),
    ChangeOwner(Operand, u32, u32),
    /// With the address of the attribute's name.
    ChangeAttribute(Operand, u64),
    Socket(SocketCall),
    /// `io_uring_setup`.
    MakeRing,
    /// `getxattr`, with the address of the attribute's name.
    ReadAttribute(Operand, u64),
    /// `clone3`, with the address of its flags.
    Clone(u64),
    /// A signal, and the address of its new action.
    Handle(c_int, u64),
    /// A target as `kill` takes it, and a signal.
    Signal(pid_t, c_int),
    /// A descriptor from `pidfd_open`, and a signal.
    SignalDescriptor(c_int, c_int),
    /// The user ids, or else the group ids, that a process asks for.
    SetIds(Ids, Vec<u32>),
    SetUmask,
    UseDescriptors(Vec<c_int>),
    /// `fcntl` copies a descriptor to a number from 10 on, as a shell does before a redirection takes its place.
    SetAside(c_int),
    /// A call on a System V message queue or semaphore, with the key if it looks one up.
    Queue(Option<key_t>),
    /// The step wants to trace a process itself.
    Ptrace,
    /// The step wants a seccomp listener of its own.
    Listen,
    /// Completes "the step ...".
    Unaccountable(&'static str),
    /// A call that is in no table here, by its number.
    Unknown(c_long),
    /// From an `autocache` inside the step.
    AskIfWatched,
    /// From the same, with its text.
    Message(Span),
    /// From the preloaded library.
    Notice(Span),
    /// From the same, in place of a `readlink` for each part of this path.
    Resolve(Operand),
    /// From the same, which asks for the log. It has the id that its thread knows itself by.
    Join(u32),
    Ask(Question),
    Harmless,
}

impl Call {
    /// Whether it may be logged.
    pub(super) fn only_reads(&self) -> bool {
        use Act::{Probe, Read, Stat, TestAccess};
        match self {
            Self::Access(_, act) => matches!(act, Probe | Stat | TestAccess(_) | Read),
            call => matches!(call, Self::Notice(_) | Self::Resolve(_) | Self::Ask(_)),
        }
    }
}

struct Arguments([u64; 6]);

impl Arguments {
    fn int(&self, index: usize) -> c_int {
        self.0[index] as c_int
    }

    /// The path at `index`.
    fn path(&self, index: usize, follow: Follow) -> Operand {
        Operand {
            folder: AT_FDCWD,
            address: self.0[index],
            follow,
        }
    }

    /// The folder descriptor at `index` and the path after it.
    fn at(&self, index: usize, follow: Follow) -> Operand {
        Operand {
            folder: self.int(index),
            address: self.0[index + 1],
            follow,
        }
    }

    /// The same, with `AT_SYMLINK_NOFOLLOW` in the argument at `flags`.
    fn at_with(&self, flags: usize) -> Operand {
        self.at(0, follow_unless(self.int(flags) & AT_SYMLINK_NOFOLLOW != 0))
    }

    fn descriptor(&self) -> Operand {
        Operand {
            folder: self.int(0),
            address: 0,
            follow: Follow::Yes,
        }
    }

    /// The address at `index` and the length after it.
    fn span(&self, index: usize) -> Span {
        (self.0[index], self.int(index + 1) as usize)
    }

    fn socket(&self, how: Use) -> Call {
        Call::Socket(SocketCall {
            descriptor: self.int(0),
            how,
        })
    }

    fn test_access(&self, index: usize) -> Act {
        Act::TestAccess([R_OK, W_OK, X_OK].map(|bit| self.int(index) & bit != 0))
    }

    fn ids(&self, which: Ids, count: usize) -> Call {
        Call::SetIds(which, self.0[..count].iter().map(|&id| id as u32).collect())
    }

    /// With no times in the argument at `index`, the call sets the present one.
    fn set_time(&self, operand: Operand, index: usize) -> Call {
        Call::Access(
            operand,
            if self.0[index] == 0 {
                Act::Touch
            } else {
                Act::SetTime
            },
        )
    }

    fn owner(&self, operand: Operand, index: usize) -> Call {
        Call::ChangeOwner(operand, self.0[index] as u32, self.0[index + 1] as u32)
    }
}

fn follow_unless(forbidden: bool) -> Follow {
    if forbidden { Follow::No } else { Follow::Yes }
}

pub(super) fn open(operand: Operand, flags: c_int, mode: u64) -> Call {
    let has = |flag| flags & flag == flag;
    let is_exclusive = has(O_CREAT | O_EXCL) && !has(O_PATH);
    let act = if has(O_PATH) {
        Act::Stat
    } else if has(O_TMPFILE) {
        Act::Probe
    } else if is_exclusive {
        Act::Make
    } else if has(O_TRUNC) {
        Act::Overwrite {
            creates: has(O_CREAT).then_some(mode as u32 & 0o7777),
        }
    } else if has(O_APPEND) && flags & O_ACCMODE != O_RDONLY {
        Act::Append {
            creates: has(O_CREAT),
        }
    } else if has(O_CREAT) {
        Act::Write
    } else if has(O_RDWR | O_NONBLOCK) {
        Act::Attach
    } else if flags & O_ACCMODE != O_RDONLY {
        Act::Edit
    } else {
        Act::Read
    };
    let follow = follow_unless(is_exclusive || has(O_NOFOLLOW));
    let operand = Operand { follow, ..operand };
    match has(O_CREAT) {
        true => create(operand, act, mode),
        false => Call::Access(operand, act),
    }
}

fn create(operand: Operand, act: Act, mode: u64) -> Call {
    match mode & 0o077 {
        0 | 0o066 | 0o077 => Call::Access(operand, act),
        _ => Call::AccessWithMode(operand, act),
    }
}

fn change_mode(operand: Operand, mode: u64) -> Call {
    match mode & 0o077 {
        0 => Call::Access(operand, Act::Alter),
        _ => Call::AccessWithMode(operand, Act::Alter),
    }
}

fn rename(a: &Arguments, flags: c_uint) -> Call {
    let how = match flags {
        0 => Rename::Replace,
        RENAME_NOREPLACE => Rename::NoReplace,
        _ => return Call::Swap,
    };
    Call::Rename(a.at(0, Follow::No), a.at(2, Follow::No), how)
}

fn make_node(operand: Operand, mode: u64) -> Call {
    match mode as u32 & S_IFMT {
        S_IFBLK | S_IFCHR => Call::Unaccountable("made a device"),
        _ => Call::Access(operand, Act::Make),
    }
}

/// Defines a decoder, and from the same rows a test of whether a call has one.
macro_rules! table {
    ($a:ident; $($(#[$only:meta])? $($number:ident)|+ => $call:expr,)*) => {
        pub(super) fn is_watched(number: c_long) -> bool {
            let rows: &[&[c_long]] = &[$($(#[$only])? &[$($number),+],)*];
            rows.iter().any(|row| row.contains(&number))
        }

        #[allow(non_upper_case_globals)]
        fn decode_watched(number: c_long, $a: &Arguments) -> Option<Call> {
            use {Call::*, Follow::{No, Yes}};
            Some(match number {
                $($(#[$only])? $($number)|+ => $call,)*
                _ => return None,
            })
        }
    };
}

table! { a;
    SYS_openat => open(a.at(0, Yes), a.int(2), a.0[3]),
    SYS_newfstatat => Access(a.at_with(3), Act::Stat),
    SYS_statx => Access(a.at_with(2), Act::Stat),
    SYS_readlinkat => Access(a.at(0, No), Act::Probe),
    SYS_faccessat => match (a.int(0), a.int(2)) {
        (NO_FOLDER, super::outer::MESSAGE) => Message((a.0[1], a.0[3] as usize)),
        (NO_FOLDER, NOTICE) => Notice((a.0[1], a.0[3] as usize)),
        (NO_FOLDER, RESOLVE) => Resolve(a.path(1, No)),
        (NO_FOLDER, JOIN) => Join(a.0[1] as u32),
        (NO_FOLDER, _) => AskIfWatched,
        _ => Access(a.at(0, Yes), a.test_access(2)),
    },
    SYS_faccessat2 => Access(a.at_with(3), a.test_access(2)),
    SYS_openat2 => OpenHow(a.at(0, Yes), a.0[2]),
    SYS_execve => Access(a.path(0, Yes), Act::Run),
    SYS_execveat => Access(a.at_with(4), Act::Run),
    SYS_getdents64 => Access(a.descriptor(), Act::List),
    SYS_chdir => Access(a.path(0, Yes), Act::Enter),
    SYS_fchdir => Access(a.descriptor(), Act::Enter),
    SYS_statfs | SYS_listxattr => Access(a.path(0, Yes), Act::Probe),
    SYS_llistxattr => Access(a.path(0, No), Act::Probe),
    SYS_getxattr => ReadAttribute(a.path(0, Yes), a.0[1]),
    SYS_lgetxattr => ReadAttribute(a.path(0, No), a.0[1]),
    SYS_name_to_handle_at => Access(a.at(0, follow_unless(a.int(4) & AT_SYMLINK_FOLLOW == 0)), Act::Probe),
    SYS_fanotify_mark => Access(a.at(3, follow_unless(a.0[1] as u32 & FAN_MARK_DONT_FOLLOW != 0)), Act::Probe),
    SYS_inotify_add_watch => Access(a.path(1, follow_unless(a.0[2] as u32 & IN_DONT_FOLLOW != 0)), Act::Probe),
    SYS_mkdirat => create(a.at(0, No), Act::Make, a.0[2]),
    SYS_symlinkat => Access(a.at(1, No), Act::Make),
    SYS_mknodat => make_node(a.at(0, No), a.0[2]),
    SYS_unlinkat => Access(a.at(0, No), if a.int(2) & AT_REMOVEDIR == 0 { Act::Remove } else { Act::RemoveFolder }),
    SYS_renameat => rename(a, 0),
    SYS_renameat2 => rename(a, a.0[4] as c_uint),
    SYS_linkat => Link(a.at(0, follow_unless(a.int(4) & AT_SYMLINK_FOLLOW == 0)), a.at(2, No)),
    SYS_truncate => Access(a.path(0, Yes), Act::Alter),
    SYS_fchmod => change_mode(a.descriptor(), a.0[1]),
    SYS_fchmodat => change_mode(a.at(0, Yes), a.0[2]),
    SYS_fchmodat2 => change_mode(a.at_with(3), a.0[2]),
    SYS_utimensat => a.set_time(a.at_with(3), 2),
    SYS_fchown => a.owner(a.descriptor(), 1),
    SYS_fchownat => a.owner(a.at_with(4), 2),
    SYS_setxattr | SYS_removexattr => ChangeAttribute(a.path(0, Yes), a.0[1]),
    SYS_lsetxattr | SYS_lremovexattr => ChangeAttribute(a.path(0, No), a.0[1]),
    SYS_fsetxattr | SYS_fremovexattr => ChangeAttribute(a.descriptor(), a.0[1]),
    SYS_socket => match (a.int(0), a.int(1) & 0xf, a.int(2)) {
        (AF_UNIX, ..) => Harmless,
        (AF_NETLINK, _, NETLINK_ROUTE) => Ask(Question::Network),
        (AF_INET | AF_INET6, SOCK_STREAM | SOCK_DGRAM, 0 | IPPROTO_TCP | IPPROTO_UDP) => Ask(Question::Network),
        _ => Unaccountable("opened a raw or unusual network socket"),
    },
    SYS_connect => a.socket(Use::Connect(a.span(1))),
    SYS_bind => a.socket(Use::Bind(a.span(1))),
    SYS_io_uring_setup => MakeRing,
    SYS_shmget | SYS_shmat | SYS_mq_open => Unaccountable(USED_QUEUE),
    SYS_msgget | SYS_semget => Queue(Some(a.int(0))),
    SYS_mount | SYS_umount2 | SYS_chroot | SYS_pivot_root | SYS_setns | SYS_unshare | SYS_open_tree | SYS_move_mount | SYS_fsopen | SYS_fspick | SYS_mount_setattr => Unaccountable(CHANGED_NAMESPACES),
    SYS_clone => if a.int(0) & NEW_NAMESPACES == 0 { Harmless } else { Unaccountable(CHANGED_NAMESPACES) },
    SYS_clone3 => Clone(a.0[0]),
    SYS_seccomp => Listen,
    SYS_umask => SetUmask,
    SYS_uname => Ask(Question::SystemName),
    SYS_sysinfo => Ask(Question::Memory),
    SYS_getuid | SYS_geteuid | SYS_getgid | SYS_getegid | SYS_getresuid | SYS_getresgid | SYS_getgroups => Ask(Question::User),
    SYS_sched_getaffinity => Ask(Question::Processors),
    SYS_prlimit64 | SYS_getrlimit => Ask(Question::Limits),
    SYS_getrandom => Ask(Question::RandomNumbers),
    SYS_rt_sigaction => Handle(a.int(0), a.0[1]),
    SYS_kill | SYS_tkill | SYS_rt_sigqueueinfo => Signal(a.int(0), a.int(1)),
    SYS_tgkill | SYS_rt_tgsigqueueinfo => Signal(a.int(0), a.int(2)),
    SYS_pidfd_send_signal => SignalDescriptor(a.int(0), a.int(1)),
    SYS_setuid | SYS_setfsuid => a.ids(Ids::User, 1),
    SYS_setreuid => a.ids(Ids::User, 2),
    SYS_setresuid => a.ids(Ids::User, 3),
    SYS_setgid | SYS_setfsgid => a.ids(Ids::Group, 1),
    SYS_setregid => a.ids(Ids::Group, 2),
    SYS_setresgid => a.ids(Ids::Group, 3),
    SYS_setgroups | SYS_capset => Unaccountable(CHANGED_USER),
    SYS_open_by_handle_at | SYS_pidfd_getfd => Unaccountable("opened a file by its handle or through another process"),
    SYS_ptrace => Ptrace,
    SYS_process_vm_readv | SYS_process_vm_writev => Unaccountable("accessed another process's memory"),
    SYS_keyctl | SYS_add_key | SYS_request_key => Unaccountable("used the kernel's keyring"),
    #[cfg(target_arch = "x86_64")] SYS_readlink => Access(a.path(0, No), Act::Probe),
    #[cfg(target_arch = "x86_64")] SYS_open => open(a.path(0, Yes), a.int(1), a.0[2]),
    #[cfg(target_arch = "x86_64")] SYS_creat => open(a.path(0, Yes), O_CREAT | O_WRONLY | O_TRUNC, a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_stat => Access(a.path(0, Yes), Act::Stat),
    #[cfg(target_arch = "x86_64")] SYS_access => Access(a.path(0, Yes), a.test_access(1)),
    #[cfg(target_arch = "x86_64")] SYS_lstat => Access(a.path(0, No), Act::Stat),
    #[cfg(target_arch = "x86_64")] SYS_getdents => Access(a.descriptor(), Act::List),
    #[cfg(target_arch = "x86_64")] SYS_mkdir => create(a.path(0, No), Act::Make, a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_symlink => Access(a.path(1, No), Act::Make),
    #[cfg(target_arch = "x86_64")] SYS_mknod => make_node(a.path(0, No), a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_unlink => Access(a.path(0, No), Act::Remove),
    #[cfg(target_arch = "x86_64")] SYS_rmdir => Access(a.path(0, No), Act::RemoveFolder),
    #[cfg(target_arch = "x86_64")] SYS_rename => Rename(a.path(0, No), a.path(1, No), self::Rename::Replace),
    #[cfg(target_arch = "x86_64")] SYS_link => Link(a.path(0, No), a.path(1, No)),
    #[cfg(target_arch = "x86_64")] SYS_chmod => change_mode(a.path(0, Yes), a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_utime | SYS_utimes => a.set_time(a.path(0, Yes), 1),
    #[cfg(target_arch = "x86_64")] SYS_futimesat => a.set_time(a.at(0, Yes), 2),
    #[cfg(target_arch = "x86_64")] SYS_chown => a.owner(a.path(0, Yes), 1),
    #[cfg(target_arch = "x86_64")] SYS_lchown => a.owner(a.path(0, No), 1),
}

/// The calls that move data through a socket. They are apart from the table, since a signal may interrupt them without the tracer too.
#[allow(non_upper_case_globals)]
fn exchange(number: c_long, a: &Arguments) -> Option<Use> {
    Some(match number {
        SYS_accept | SYS_accept4 => Use::Accept,
        SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg => Use::Receive,
        SYS_sendto => Use::Send {
            to: a.span(4),
            data: a.0[1],
        },
        SYS_sendmsg => Use::SendMessages((a.0[1], 1)),
        SYS_sendmmsg => Use::SendMessages(a.span(1)),
        _ => return None,
    })
}

pub(super) fn decode(data: &seccomp_data) -> Call {
    let (number, arguments) = (c_long::from(data.nr), Arguments(data.args));
    if data.arch != super::filter::ARCH {
        return Call::Unaccountable("ran a program of another ABI");
    }
    if let Some(call) = decode_watched(number, &arguments) {
        return call;
    }
    if let Some(how) = exchange(number, &arguments) {
        return arguments.socket(how);
    }
    if [SYS_msgsnd, SYS_msgrcv, SYS_semop, SYS_semtimedop].contains(&number) {
        return Call::Queue(None);
    }
    if number == SYS_fcntl && ![F_DUPFD, F_DUPFD_CLOEXEC].contains(&arguments.int(1)) {
        return Call::Harmless;
    }
    if number == SYS_fcntl && arguments.int(2) >= 10 {
        return Call::SetAside(arguments.int(0));
    }
    if number == SYS_ioctl && arguments.int(1) == TIOCGWINSZ as c_int {
        return Call::Ask(Question::TerminalWidth);
    }
    if number == SYS_ioctl && SET_FILE_FLAGS.contains(&arguments.int(1)) {
        return Call::Unaccountable("set a file's flags");
    }
    match USE_A_DESCRIPTOR
        .iter()
        .find(|(numbers, _)| numbers.contains(&number))
    {
        Some((_, indices)) => {
            Call::UseDescriptors(indices.iter().map(|&index| arguments.int(index)).collect())
        }
        None => Call::Unknown(number),
    }
}
