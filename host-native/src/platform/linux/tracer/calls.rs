//! What each watched system call means for the files that a step depends on.

use std::ffi::c_long;

use autocache_core::trace::{Act, Follow, Rename};
use libc::*;

/// Calls from `setxattrat` (Linux 6.13) on are not known here, so a step that makes one is not stored.
pub(super) const FIRST_UNKNOWN: c_long = 463;

/// No descriptor has this number, so `faccessat` on it fails unless the tracer answers.
pub(super) const NO_FOLDER: c_int = -0xcac4e;

/// A path argument, or with no `address` the descriptor itself.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) folder: c_int,
    pub(super) address: u64,
    pub(super) follow: Follow,
}

pub(super) enum Call {
    Access(Operand, Act),
    Rename(Operand, Operand, Rename),
    Link(Operand, Operand),
    /// `openat2`, whose flags are in memory.
    OpenHow(Operand, u64),
    ChangeOwner(Operand, u32, u32),
    /// With the address of the attribute's name.
    ChangeAttribute(Operand, u64),
    /// With the address and length of the socket address.
    Connect(u64, usize),
    /// With the address of the new action for `SIGCHLD`.
    HandleChildren(u64),
    UseDescriptor(c_int),
    /// Completes "the step ...".
    Unaccountable(&'static str),
    /// From an `autocache` inside the step.
    AskIfWatched,
    Harmless,
}

/// Calls that reach a file through a descriptor, and which argument that is.
pub(super) const USE_A_DESCRIPTOR: &[(c_long, usize)] = &[
    (SYS_read, 0),
    (SYS_readv, 0),
    (SYS_pread64, 0),
    (SYS_preadv, 0),
    (SYS_preadv2, 0),
    (SYS_write, 0),
    (SYS_writev, 0),
    (SYS_pwrite64, 0),
    (SYS_pwritev, 0),
    (SYS_pwritev2, 0),
    (SYS_ftruncate, 0),
    (SYS_sendto, 0),
    (SYS_sendmsg, 0),
    (SYS_recvfrom, 0),
    (SYS_recvmsg, 0),
    (SYS_splice, 0),
    (SYS_copy_file_range, 0),
    (SYS_mmap, 4),
    (SYS_fcntl, 0),
    (SYS_dup, 0),
    (SYS_dup3, 0),
    #[cfg(target_arch = "x86_64")]
    (SYS_dup2, 0),
];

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
    } else if has(O_CREAT) {
        Act::Append
    } else if has(O_RDWR | O_NONBLOCK) {
        Act::Attach
    } else if flags & O_ACCMODE != O_RDONLY {
        Act::Alter
    } else {
        Act::Read
    };
    let follow = follow_unless(is_exclusive || has(O_NOFOLLOW));
    Call::Access(Operand { follow, ..operand }, act)
}

fn rename(a: &Arguments, flags: c_uint) -> Call {
    let how = match flags {
        0 => Rename::Replace,
        RENAME_NOREPLACE => Rename::NoReplace,
        _ => return Call::Unaccountable("exchanged two files"),
    };
    Call::Rename(a.at(0, Follow::No), a.at(2, Follow::No), how)
}

fn make_node(operand: Operand, mode: u64) -> Call {
    match mode as u32 & S_IFMT {
        S_IFBLK | S_IFCHR => Call::Unaccountable("made a device"),
        _ => Call::Access(operand, Act::Make),
    }
}

/// Defines the list of watched calls and their decoder from one table, so that they cannot part.
macro_rules! table {
    ($a:ident; $($(#[$only:meta])? $($number:ident)|+ => $call:expr,)*) => {
        pub(super) fn watched() -> impl Iterator<Item = c_long> {
            let rows: &[&[c_long]] = &[$($(#[$only])? &[$($number),+],)*];
            rows.iter().flat_map(|row| row.iter().copied())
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
    SYS_faccessat => if a.int(0) == NO_FOLDER { AskIfWatched } else { Access(a.at(0, Yes), Act::Stat) },
    SYS_faccessat2 => Access(a.at_with(3), Act::Stat),
    SYS_openat2 => OpenHow(a.at(0, Yes), a.0[2]),
    SYS_execve => Access(a.path(0, Yes), Act::Run),
    SYS_execveat => Access(a.at_with(4), Act::Run),
    SYS_getdents64 => Access(a.descriptor(), Act::List),
    SYS_chdir => Access(a.path(0, Yes), Act::Enter),
    SYS_fchdir => Access(a.descriptor(), Act::Enter),
    SYS_statfs | SYS_getxattr | SYS_listxattr => Access(a.path(0, Yes), Act::Probe),
    SYS_lgetxattr | SYS_llistxattr => Access(a.path(0, No), Act::Probe),
    SYS_mkdirat => Access(a.at(0, No), Act::Make),
    SYS_symlinkat => Access(a.at(1, No), Act::Make),
    SYS_mknodat => make_node(a.at(0, No), a.0[2]),
    SYS_unlinkat => Access(a.at(0, No), if a.int(2) & AT_REMOVEDIR == 0 { Act::Remove } else { Act::RemoveFolder }),
    SYS_renameat => rename(a, 0),
    SYS_renameat2 => rename(a, a.0[4] as c_uint),
    SYS_linkat => Link(a.at(0, follow_unless(a.int(4) & AT_SYMLINK_FOLLOW == 0)), a.at(2, No)),
    SYS_truncate => Access(a.path(0, Yes), Act::Alter),
    SYS_fchmod => Access(a.descriptor(), Act::Alter),
    SYS_fchmodat => Access(a.at(0, Yes), Act::Alter),
    SYS_fchmodat2 | SYS_utimensat => Access(a.at_with(3), Act::Alter),
    SYS_fchown => a.owner(a.descriptor(), 1),
    SYS_fchownat => a.owner(a.at_with(4), 2),
    SYS_setxattr | SYS_removexattr => ChangeAttribute(a.path(0, Yes), a.0[1]),
    SYS_lsetxattr | SYS_lremovexattr => ChangeAttribute(a.path(0, No), a.0[1]),
    SYS_fsetxattr | SYS_fremovexattr => ChangeAttribute(a.descriptor(), a.0[1]),
    SYS_socket => match (a.int(0), a.int(1) & 0xf) {
        (AF_UNIX, SOCK_STREAM) => Harmless,
        _ => Unaccountable("opened a network socket"),
    },
    SYS_connect => Connect(a.0[1], a.int(2) as usize),
    SYS_bind => Unaccountable("listened on a socket"),
    SYS_io_uring_setup => Unaccountable("used io_uring"),
    SYS_shmget | SYS_shmat | SYS_msgget | SYS_semget | SYS_mq_open => Unaccountable("used shared memory or a message queue"),
    SYS_mount | SYS_umount2 | SYS_chroot | SYS_pivot_root | SYS_setns | SYS_unshare | SYS_open_tree | SYS_move_mount | SYS_fsopen | SYS_fspick | SYS_mount_setattr => Unaccountable("changed its mounts or namespaces"),
    SYS_open_by_handle_at | SYS_pidfd_getfd => Unaccountable("opened a file without its path"),
    SYS_ptrace | SYS_process_vm_readv | SYS_process_vm_writev => Unaccountable("reached into another process"),
    SYS_keyctl | SYS_add_key | SYS_request_key => Unaccountable("used the kernel's keyring"),
    #[cfg(target_arch = "x86_64")] SYS_readlink => Access(a.path(0, No), Act::Probe),
    #[cfg(target_arch = "x86_64")] SYS_open => open(a.path(0, Yes), a.int(1), a.0[2]),
    #[cfg(target_arch = "x86_64")] SYS_creat => open(a.path(0, Yes), O_CREAT | O_WRONLY | O_TRUNC, a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_stat | SYS_access => Access(a.path(0, Yes), Act::Stat),
    #[cfg(target_arch = "x86_64")] SYS_lstat => Access(a.path(0, No), Act::Stat),
    #[cfg(target_arch = "x86_64")] SYS_getdents => Access(a.descriptor(), Act::List),
    #[cfg(target_arch = "x86_64")] SYS_mkdir => Access(a.path(0, No), Act::Make),
    #[cfg(target_arch = "x86_64")] SYS_symlink => Access(a.path(1, No), Act::Make),
    #[cfg(target_arch = "x86_64")] SYS_mknod => make_node(a.path(0, No), a.0[1]),
    #[cfg(target_arch = "x86_64")] SYS_unlink => Access(a.path(0, No), Act::Remove),
    #[cfg(target_arch = "x86_64")] SYS_rmdir => Access(a.path(0, No), Act::RemoveFolder),
    #[cfg(target_arch = "x86_64")] SYS_rename => Rename(a.path(0, No), a.path(1, No), self::Rename::Replace),
    #[cfg(target_arch = "x86_64")] SYS_link => Link(a.path(0, No), a.path(1, No)),
    #[cfg(target_arch = "x86_64")] SYS_chmod | SYS_utime | SYS_utimes => Access(a.path(0, Yes), Act::Alter),
    #[cfg(target_arch = "x86_64")] SYS_futimesat => Access(a.at(0, Yes), Act::Alter),
    #[cfg(target_arch = "x86_64")] SYS_chown => a.owner(a.path(0, Yes), 1),
    #[cfg(target_arch = "x86_64")] SYS_lchown => a.owner(a.path(0, No), 1),
}

pub(super) fn decode(data: &seccomp_data) -> Call {
    let (number, arguments) = (c_long::from(data.nr), Arguments(data.args));
    if data.arch != super::filter::ARCH {
        return Call::Unaccountable("ran a program of another ABI");
    }
    if let Some(call) = decode_watched(number, &arguments) {
        return call;
    }
    if number == SYS_rt_sigaction {
        return Call::HandleChildren(data.args[1]);
    }
    if number == SYS_fcntl && ![F_DUPFD, F_DUPFD_CLOEXEC].contains(&arguments.int(1)) {
        return Call::Harmless;
    }
    match USE_A_DESCRIPTOR.iter().find(|row| row.0 == number) {
        Some(&(_, index)) => Call::UseDescriptor(arguments.int(index)),
        None => Call::Unaccountable("made a system call that the tracer does not know"),
    }
}
