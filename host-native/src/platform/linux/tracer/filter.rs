//! The seccomp program that chooses which calls the tracer hears of.

use std::os::fd::RawFd;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls;
use crate::platform::child::Programs;

/// `AUDIT_ARCH_*` from linux/audit.h: the ELF machine, 64 bits, little-endian.
#[cfg(target_arch = "x86_64")]
pub(super) const ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub(super) const ARCH: u32 = 0xc000_00b7;

// Offsets in `seccomp_data`. An argument's low half comes first.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

pub(super) const ALLOW: sock_filter = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);

/// `inherited` are descriptors through which the step could reach files without naming them.
pub(super) fn program(inherited: &[RawFd], programs: Programs) -> Vec<sock_filter> {
    let notify = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF);
    let mut program = vec![
        load(ARCHITECTURE),
        jump(BPF_JEQ, ARCH, 1, 0),
        notify,
        load(NUMBER),
        // This also catches the x32 ABI, whose numbers have bit 30 set.
        jump(BPF_JGE, calls::FIRST_UNKNOWN as u32, 0, 1),
        notify,
    ];
    if programs == Programs::Known {
        // This is how glibc spells `fstat`. Only an unknown program might pass a path with the flag.
        program.extend([
            jump(BPF_JEQ, libc::SYS_newfstatat as u32, 0, 4),
            load(ARGUMENTS + 8 * 3),
            jump(BPF_JEQ, libc::AT_EMPTY_PATH as u32, 0, 1),
            ALLOW,
            notify,
        ]);
    }
    // A plain chain will do: the kernel remembers which numbers are always allowed, and the busiest calls come first.
    let watched: Vec<_> = calls::watched().collect();
    for (index, &number) in watched.iter().enumerate() {
        program.push(jump(
            BPF_JEQ,
            number as u32,
            (watched.len() - index) as u8,
            0,
        ));
    }
    program.extend([jump(BPF_JGE, 0, 1, 1), notify]);

    let mut notify_for = |number: libc::c_long, argument: usize, values: &[i32]| {
        let count = values.len() as u8;
        program.push(jump(BPF_JEQ, number as u32, 0, count + 3));
        program.push(load(ARGUMENTS + 8 * argument as u32));
        for (index, &value) in values.iter().enumerate() {
            program.push(jump(BPF_JEQ, value as u32, count - index as u8, 0));
        }
        program.extend([ALLOW, notify]);
    };
    notify_for(libc::SYS_rt_sigaction, 0, &[libc::SIGCHLD]);
    if !inherited.is_empty() {
        for &(number, argument) in calls::USE_A_DESCRIPTOR {
            notify_for(number, argument, inherited);
        }
    }
    program.push(ALLOW);
    program
}

const fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        jt,
        jf,
        ..statement(BPF_JMP | test | BPF_K, k)
    }
}
