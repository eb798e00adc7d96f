//! What the preloaded library and the Rust code have to agree on. `build.rs` passes each of these to the C compiler.

// Each of the two Rust programs that compile this file, on each system, uses only some of it.
#![allow(dead_code)]

/// The variable through which a build's processes learn of it.
pub const BUILD_VARIABLE: &str = "AUTO_CACHE_BUILD";
pub const FIELD_SEPARATOR: u8 = 0x1f;
/// The fields of that variable, in order. The library replaces the first, and looks at the last before it has read the others.
pub const FIELDS: [&str; 13] = [
    "parent",
    "library",
    "program",
    "id",
    "log",
    "log_room",
    "mailbox",
    "root",
    "step",
    "tools",
    "interpreters",
    "checked",
    "watched",
];

/// `autocache` with this option, then a program's path and its words, stands in for a program that has privileges of its own.
pub const PRIVILEGED_OPTION: &str = "--privileged";

/// The size of a line in a build's mailbox, with the NUL that ends it.
pub const LONGEST_LINE: usize = 2048;

/// The tracer's filter allows a call that has this in the upper half of its first argument, which the kernel ignores.
pub const UNSEEN_MARK: u32 = 0x0cac_4e00;
/// No descriptor has this number, so `faccessat` on it fails unless a tracer answers.
pub const NO_FOLDER: i32 = -0xcac4e;
/// The mode of such a call that carries a notice of something that a process read without a system call.
pub const NOTICE: i32 = 0x0ac1_0001;
/// The mode of one that carries the argument of `realpath`.
pub const RESOLVE: i32 = 0x0ac1_0002;
/// The mode of one with which a process asks for the call log. It changes with the log's layout, so that two releases do not
/// misread each other.
pub const JOIN: i32 = 0x0ac1_0003;

/// The call log has this many entries. Each has room for the start of a `statx` structure, and for a folder and a name.
pub const LOG_ENTRIES: usize = 1024;
pub const LOGGED_STATX: usize = 144;
pub const LOGGED_TEXT: usize = 336;
/// How many devices the log can name as ones whose stat data can be trusted.
pub const LOG_DEVICES: usize = 14;
/// A call that finds a larger file waits.
pub const LARGEST_LOGGED: u32 = 200 << 20;
/// The number of an entry that only says which thread its first argument is.
pub const IDENTIFY: i32 = -1;
/// The answer to `JOIN` has the log's descriptor in its lowest bits, then its process, and then the number of the caller's entries.
pub const DESCRIPTOR_BITS: u32 = 13;
pub const PROCESS_BITS: u32 = 22;
