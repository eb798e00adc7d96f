//! A build cache that every project on a machine shares, for compilers and build tools to embed.
//!
//! | To cache | Use |
//! | --- | --- |
//! | a module's C, Rust or bytecode | [`CTranspilationCache`], [`RustTranspilationCache`], [`BytecodeCache`] |
//! | any other artifact of a module | [`AutoManCache`] |
//! | several files, from a tool that finds its inputs as it goes | [`AutoManCache::get_or_generate`] |
//! | a file under a key of your own | [`AutoCache`] |
//! | the result of a slow check of files | [`VerificationCache`] |
//!
//! A module is looked up by its [`Fingerprint`]: its whole source, its [`CompilationTarget`] and its dependencies.
//! What is stored here, the `autocache` command lists, explains, verifies and prunes.
//!
//! ```
//! use autocache::{BytecodeCache, CompilationTarget, Fingerprint, ToolIdentity, TranspilationLang};
//!
//! # let folder = tempfile::tempdir()?;
//! let cache = BytecodeCache::new(folder.path(), "calculator")?;
//! let target = CompilationTarget::transpilation(TranspilationLang::Bytecode, ToolIdentity::new("calc", "1.0"));
//! let build = |source: &str| {
//!     let fingerprint = Fingerprint::compute(source, &target, &[]);
//!     cache.get_or_compile("main", &fingerprint, || Ok::<_, std::io::Error>(source.bytes().rev().collect()))
//! };
//!
//! assert!(!build("1 + 2")?.hit);
//! assert!(build("1 + 2")?.hit);
//! assert_eq!(build("1 + 3")?.reasons[0].to_string(), "the source changed");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "command")]
#[doc(hidden)]
pub mod checkup;
mod clock;
mod copy;
#[cfg(feature = "command")]
mod digest;
mod disk;
mod engine;
#[warn(missing_docs)]
mod error;
mod front;
#[warn(missing_docs)]
mod library;
#[cfg(feature = "command")]
mod message;
mod platform;
#[cfg(feature = "command")]
mod process;
mod remote;
mod settings;
mod store;
mod waiting;

pub use autocache_core::base::{ContentHash, Digest, InterfaceHash, Key, ParseHashError, Reason};
pub use autocache_core::check::FenceKind;
pub use autocache_core::gc::{GcEntry, GcPolicy, LeastRecentlyUsed};
pub use error::CacheError;
pub use library::{
    AieBridge, ArtifactMetadata, ArtifactType, AutoCache, AutoManCache, BlobStore, Built,
    BytecodeCache, CPaths, CSource, CTranspilationCache, CacheStatistics, CompilationTarget,
    Dependency, Fingerprint, Generated, Inputs, IntegrityReport, InterfaceHashes,
    RustTranspilationCache, Sources, States, ToolIdentity, TranspilationLang, VerificationCache,
    VerifiedState,
};

/// What AutoCache's own programs are built from. They pin this crate's exact version; nothing here is stable.
#[doc(hidden)]
pub mod internal {
    pub use crate::clock::now;
    pub use crate::disk::{Disk, FileSystems, core_path, native_path};
    pub use crate::engine::{
        Attempt, Engine, Fences, FrontEnd, Identity, Keyed, NoKey, Ran, Report, Reporter, Reuse,
    };
    pub use crate::front::entry::Build;
    #[cfg(windows)]
    pub use crate::platform::change_time;
    pub use crate::platform::{name as platform_name, open_regular, sibling_program};
    pub use crate::remote::{
        Direction, Helper, Job, Missed, Remote, RemoteState, Reply, Requester, SLOW_STEP,
        SecretFiles, StateFile, Task, Turn, aws_files, find_leak, known_credentials, receive,
        remember_team_steps, secrets, send,
    };
    pub use crate::settings::{FILE_NAME, Flags, Settings, find_root, parse_size, user_file};
    pub use crate::store::{
        Answer, Blobs, Collected, Collection, Content, Depth, Entry, Filter, Hint, Index,
        LatestRun, LinkMode, MAX_WINDOW_LOG, Maintenance, NewEntry, Outcome, Progress, QUIET,
        Repair, Restore, RestoreError, StagedBlob, Statistics, Store, StoreOptions, Totals,
        restore_artifacts,
    };
    pub use crate::waiting::announce_waits_with;
    #[cfg(feature = "command")]
    pub use crate::{
        checkup,
        digest::digest_path,
        front::build::{Coverage, Done, Logged, Member, Prefixed, logged, prefix},
        front::cc::cc,
        front::command::Finish,
        front::run::{RunRequest, run},
        front::workspace::{Capture, View, Watched, Workspace},
        message::{error, note, plain, tell, warning},
        platform::{
            become_command, stdin_state, survive_file_limit,
            tracer::{
                outer::start_in_front_of_step, privileged::serve_privileged_program, serve_relay,
            },
            umask, uninterrupted, write_stream,
        },
        process::{Environment, end_process},
        settings::{check_every_step, is_every_step_checked},
    };
}
