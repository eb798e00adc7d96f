//! Every system call that the tracer knows, and which of them it has to see. A step that makes any other is not stored.
//!
//! The table is that of Linux 6.12. Left out on purpose are the calls that administer the machine, such as `reboot`,
//! `bpf` and `swapon`, and the old asynchronous I/O.

use std::ffi::c_long;

use libc::*;

/// Calls that name no path and reach nothing outside the step, unless [`WATCHED_IF`] or [`USE_A_DESCRIPTOR`] applies.
#[rustfmt::skip]
pub(super) const HARMLESS: &[&[c_long]] = &[
    // Descriptors that the step opened itself.
    &[
        SYS_close, SYS_close_range, SYS_pipe2, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
        SYS_readahead, SYS_fadvise64, SYS_flock, SYS_fstatfs, SYS_flistxattr, SYS_memfd_create, SYS_eventfd2,
        SYS_signalfd4, SYS_inotify_init1, SYS_inotify_rm_watch, SYS_fanotify_init, SYS_ppoll, SYS_pselect6,
        SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_getcwd, SYS_socketpair, SYS_listen, SYS_shutdown,
        SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, CACHESTAT,
    ],
    // Memory.
    &[
        SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock, SYS_mlock2,
        SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy,
        SYS_set_mempolicy_home_node, SYS_move_pages, SYS_membarrier, SYS_remap_file_pages, SYS_pkey_alloc,
        SYS_pkey_free, SYS_pkey_mprotect, SYS_memfd_secret, SYS_userfaultfd, SYS_mseal, MAP_SHADOW_STACK,
    ],
    // Threads, children, and limits that a process sets on itself.
    &[
        SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_pidfd_open, SYS_futex, SYS_futex_waitv, FUTEX2_WAKE,
        FUTEX2_WAIT, FUTEX2_REQUEUE, SYS_set_tid_address, SYS_set_robust_list, SYS_get_robust_list, SYS_rseq,
        SYS_prctl, SYS_personality, SYS_setrlimit, SYS_getrusage, SYS_getpriority,
        SYS_setpriority, SYS_ioprio_get, SYS_ioprio_set, SYS_sched_yield, SYS_sched_setaffinity,
        SYS_sched_getparam, SYS_sched_setparam, SYS_sched_getscheduler, SYS_sched_setscheduler, SYS_sched_getattr,
        SYS_sched_setattr, SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_sched_rr_get_interval,
        SYS_setpgid, SYS_getpgid, SYS_setsid, SYS_getsid, SYS_landlock_create_ruleset, SYS_landlock_add_rule,
        SYS_landlock_restrict_self,
    ],
    // Signals and timers.
    &[
        SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
        SYS_sigaltstack, SYS_restart_syscall, SYS_nanosleep, SYS_clock_nanosleep, SYS_getitimer, SYS_setitimer,
        SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
        SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
    ],
    // The clock, which is mostly read without a system call, so that the preloaded library has to tell of it, and process ids.
    &[
        SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_getcpu, SYS_getpid, SYS_getppid, SYS_gettid,
        SYS_capget,
    ],
    // Older forms of the above.
    #[cfg(target_arch = "x86_64")]
    &[
        SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_signalfd, SYS_inotify_init,
        SYS_fork, SYS_vfork, SYS_pause, SYS_alarm, SYS_time, SYS_getpgrp, SYS_arch_prctl, SYS_modify_ldt,
        SYS_get_thread_area, SYS_set_thread_area,
    ],
];

// The libc crate has no names for these. Their numbers are the same on every architecture.
const CACHESTAT: c_long = 451;
const MAP_SHADOW_STACK: c_long = 453;
const FUTEX2_WAKE: c_long = 454;
const FUTEX2_WAIT: c_long = 455;
const FUTEX2_REQUEUE: c_long = 456;

/// Calls that pass the filter if they have a mark. Our own code marks one that it has logged, or that is no part of a step.
#[rustfmt::skip]
pub(super) const MAY_BE_UNSEEN: &[c_long] = &[
    SYS_statx, SYS_openat, SYS_newfstatat, SYS_faccessat, SYS_readlinkat, SYS_rt_sigaction, SYS_getuid, SYS_geteuid, SYS_getgid,
    SYS_getegid, SYS_process_vm_readv, SYS_mkdirat, SYS_unlinkat, SYS_renameat,
];

/// A test of the low 32 bits of one argument.
#[derive(Debug, Clone, Copy)]
pub(super) enum Test<'a> {
    IsOneOf(usize, &'a [c_int]),
    HasAnyBit(usize, c_int),
    IsNot(usize, c_int),
}

/// `CLONE_NEWTIME` is not among them, since only `clone3` can ask for it.
pub(super) const NEW_NAMESPACES: c_int = CLONE_NEWNS
    | CLONE_NEWUSER
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWUTS
    | CLONE_NEWIPC
    | CLONE_NEWCGROUP;

/// The requests by which `chattr` sets a file's flags. The second is `FS_IOC_FSSETXATTR`.
pub(super) const SET_FILE_FLAGS: &[c_int] = &[FS_IOC_SETFLAGS as c_int, 0x401c_5820];

/// Calls that are harmless unless an argument passes the test.
pub(super) const WATCHED_IF: &[(c_long, Test)] = &[
    (SYS_clone, Test::HasAnyBit(0, NEW_NAMESPACES)),
    (
        SYS_seccomp,
        Test::HasAnyBit(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int),
    ),
    // With no address, it is the same as `write`.
    (SYS_sendto, Test::HasAnyBit(5, -1)),
    (SYS_ioctl, Test::IsOneOf(1, SET_FILE_FLAGS)),
    (SYS_ioctl, Test::IsOneOf(1, &[TIOCGWINSZ as c_int])),
    (SYS_rt_sigaction, Test::IsOneOf(0, super::signals::ROUTINE)),
];

/// Questions about the user and the machine, each with the test under which it is one. A known compiler's do not matter.
#[rustfmt::skip]
pub(super) const QUESTIONS: &[(&[c_long], Option<Test>)] = &[
    (&[SYS_uname, SYS_sysinfo, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups], None),
    // The C library gives a thread's id when it asks for its own sake.
    (&[SYS_sched_getaffinity], Some(Test::IsOneOf(0, &[0]))),
    // Every process asks for the size of its stack. The preloaded library tells when a program does so itself.
    (&[SYS_prlimit64], Some(Test::IsNot(1, RLIMIT_STACK as c_int))),
    (&[SYS_getrlimit], Some(Test::IsNot(0, RLIMIT_STACK as c_int))),
    // The C library's own random bytes and the seeds of Rust's hash tables come with other flags.
    (&[SYS_getrandom], Some(Test::IsOneOf(2, &[0, GRND_RANDOM as c_int]))),
];

/// Calls that reach a file through descriptors, and which arguments those are. They matter only for a descriptor that
/// the step inherited.
#[rustfmt::skip]
pub(super) const USE_A_DESCRIPTOR: &[(&[c_long], &[usize])] = &[
    (&[
        SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev,
        SYS_pwritev2, SYS_vmsplice, SYS_lseek, SYS_fstat, SYS_fgetxattr, SYS_ftruncate, SYS_fallocate, SYS_sendto,
        SYS_fcntl, SYS_dup, SYS_dup3,
        #[cfg(target_arch = "x86_64")]
        SYS_dup2,
    ], &[0]),
    (&[SYS_sendfile, SYS_tee], &[0, 1]),
    // The third argument of `ioctl` is the source of a reflink.
    (&[SYS_splice, SYS_copy_file_range, SYS_ioctl], &[0, 2]),
    (&[SYS_mmap], &[4]),
];
