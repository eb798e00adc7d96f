//! The seccomp program that chooses which calls the tracer sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_long;
use std::os::fd::RawFd;

use libc::{
    BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};

use super::listener::HANDOVER;
use super::syscalls::{HARMLESS, MAY_BE_UNSEEN, QUESTIONS, Test, USE_A_DESCRIPTOR, WATCHED_IF};
use crate::platform::child::Programs;
use crate::platform::shared::UNSEEN_MARK;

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
const NOTIFY: sock_filter = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF);

/// The tracer sees every call that this does not allow. `inherited` are the descriptors that the step was handed.
pub(super) fn program(inherited: &[RawFd], programs: Programs) -> Vec<sock_filter> {
    let mut tests: BTreeMap<c_long, Vec<Test>> = BTreeMap::new();
    let mut allowed: BTreeSet<c_long> = HARMLESS.concat().into_iter().collect();
    for &(number, test) in WATCHED_IF {
        tests.entry(number).or_default().push(test);
    }
    for &(numbers, test) in QUESTIONS {
        match test {
            _ if programs == Programs::Known => allowed.extend(numbers),
            Some(test) => tests.extend(numbers.iter().map(|&number| (number, vec![test]))),
            None => {}
        }
    }
    for &(numbers, arguments) in USE_A_DESCRIPTOR {
        allowed.extend(numbers);
        for &number in numbers.iter().filter(|_| !inherited.is_empty()) {
            let uses = arguments
                .iter()
                .map(|&index| Test::IsOneOf(index, inherited));
            tests.entry(number).or_default().extend(uses);
        }
    }

    let mut program = vec![
        load(ARCHITECTURE),
        jump(BPF_JEQ, ARCH, 1, 0),
        NOTIFY,
        load(NUMBER),
    ];
    for &number in MAY_BE_UNSEEN {
        let is_marked = [load(ARGUMENTS + 4), jump(BPF_JEQ, UNSEEN_MARK, 0, 1), ALLOW];
        pass_if(&mut program, number, &is_marked);
    }
    // With no new action, it only asks for the old one.
    let has_no_action = [
        load_argument(1),
        jump(BPF_JEQ, 0, 0, 3),
        load(ARGUMENTS + 12),
        jump(BPF_JEQ, 0, 0, 1),
        ALLOW,
    ];
    pass_if(&mut program, libc::SYS_rt_sigaction, &has_no_action);
    let is_handover = jump(BPF_JEQ, HANDOVER.bits(), 0, 1);
    branch(
        &mut program,
        libc::SYS_sendmsg,
        &[load_argument(2), is_handover, ALLOW, NOTIFY],
    );
    if programs != Programs::Arbitrary {
        // This is how glibc spells `fstat`. Only an unknown program might pass a path with the flag.
        let is_fstat = jump(BPF_JEQ, libc::AT_EMPTY_PATH as u32, 0, 1);
        branch(
            &mut program,
            libc::SYS_newfstatat,
            &[load_argument(3), is_fstat, ALLOW, NOTIFY],
        );
    }
    for (number, tests) in tests {
        let body: Vec<sock_filter> = tests
            .into_iter()
            .flat_map(notify_if)
            .chain([ALLOW])
            .collect();
        branch(&mut program, number, &body);
    }
    // The kernel remembers which numbers are always allowed, so the length of this chain matters only for the others.
    let allowed = Vec::from_iter(allowed);
    for run in allowed.chunk_by(|one, next| one + 1 == *next) {
        let (first, end) = (run[0] as u32, run[run.len() - 1] as u32 + 1);
        program.extend([
            jump(BPF_JGE, end, 3, 0),
            jump(BPF_JGE, first, 0, 1),
            ALLOW,
            NOTIFY,
        ]);
    }
    // This also catches the x32 ABI, whose numbers have bit 30 set.
    program.push(NOTIFY);
    program
}

/// Runs `body` for the call with this `number`.
fn branch(program: &mut Vec<sock_filter>, number: c_long, body: &[sock_filter]) {
    program.extend([
        jump(BPF_JEQ, number as u32, 1, 0),
        statement(BPF_JMP | BPF_JA, body.len() as u32),
    ]);
    program.extend(body);
}

/// Runs `test` for the call with this `number`, and goes on with the other rules unless that returns.
fn pass_if(program: &mut Vec<sock_filter>, number: c_long, test: &[sock_filter]) {
    branch(program, number, &[test, &[load(NUMBER)]].concat());
}

fn notify_if(test: Test) -> Vec<sock_filter> {
    match test {
        Test::HasAnyBit(index, bits) => vec![
            load_argument(index),
            jump(BPF_JSET, bits as u32, 0, 1),
            NOTIFY,
        ],
        Test::IsNot(index, value) => vec![
            load_argument(index),
            jump(BPF_JEQ, value as u32, 1, 0),
            NOTIFY,
        ],
        Test::IsOneOf(index, values) => {
            let compare = |(at, &value): (usize, &i32)| {
                let later = (values.len() - at - 1) as u8;
                jump(BPF_JEQ, value as u32, later, u8::from(later == 0))
            };
            let comparisons = values.iter().enumerate().map(compare);
            [load_argument(index)]
                .into_iter()
                .chain(comparisons)
                .chain([NOTIFY])
                .collect()
        }
    }
}

fn load_argument(index: usize) -> sock_filter {
    load(ARGUMENTS + 8 * index as u32)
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
