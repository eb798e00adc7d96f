//! Why a step missed or was not stored.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::files::FileError;
use super::path::Path;

/// One cause of a miss.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Reason {
    /// A name for programs, such as `file-changed`. Later releases add kinds.
    pub kind: String,
    /// The path, variable, argument or tool at fault. Empty where there is none.
    pub subject: String,
    /// A sentence for people. Its wording may change.
    pub message: String,
}

impl Reason {
    #[doc(hidden)]
    pub fn from_parts(kind: String, subject: String, message: String) -> Self {
        Self {
            kind,
            subject,
            message,
        }
    }

    /// Adds a detail to the message.
    #[doc(hidden)]
    pub fn because(mut self, detail: impl Display) -> Self {
        self.message = format!("{} ({detail})", self.message);
        self
    }

    #[doc(hidden)]
    pub fn is(&self, cause: Cause) -> bool {
        self.kind == cause.text().0
    }

    /// Whether one of `others` has this kind and subject, whatever its wording.
    #[doc(hidden)]
    pub fn is_among(&self, others: &[Self]) -> bool {
        let mut others = others.iter();
        others.any(|other| other.kind == self.kind && other.subject == self.subject)
    }
}

macro_rules! causes {
    ($($name:ident $kind:literal $message:literal,)*) => {
        /// Each cause has a kind and a message, in which the subject replaces `{}`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Cause {
            $($name,)*
        }

        impl Cause {
            fn text(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$name => ($kind, $message),)*
                }
            }
        }
    };
}

causes! {
    FirstRun "first-run" "first run",
    Evicted "evicted" "the stored result was evicted or removed",
    Damaged "damaged" "the stored result was damaged",
    LastNotStored "last-run-not-stored" "the last run was not stored",
    OlderRules "older-rules" "an earlier release stored the result, under rules that have since been corrected",
    Untrusted "untrusted" "the stored result, or one that it was made from, came from a remote and is not trusted here",
    FailedBefore "failed-before" "the stored run failed, and a failure is replayed only for a build tool's test of the compiler",
    Forced "forced" "{} makes the step run",
    More "more" "and {} more",

    FileChanged "file-changed" "`{}` changed",
    FileAdded "file-added" "`{}` is new",
    FileRemoved "file-removed" "`{}` is gone",
    ModeChanged "mode-changed" "the mode of `{}` changed",
    NamesChanged "names-changed" "the names in `{}` changed",
    SourceChanged "source-changed" "the source changed",
    DependencyChanged "dependency-changed" "the dependency `{}` changed",
    ToolChanged "tool-changed" "the tool `{}` changed",
    ArgumentChanged "argument-changed" "the argument `{}` changed",
    ArgumentAdded "argument-added" "the argument `{}` is new",
    ArgumentRemoved "argument-removed" "the argument `{}` is gone",
    ArgumentsReordered "arguments-reordered" "the order of the arguments changed, from `{}` on",
    VariableChanged "variable-changed" "the variable `{}` changed",
    OptionChanged "option-changed" "the option `{}` changed",
    ContextChanged "context-changed" "the {} changed",
    StreamsChanged "streams-changed" "stdout and stderr go to a different kind of place than in the stored run: a terminal, its width, or `2>&1` differs",
    StdinNotEmpty "stdin-not-empty" "standard input differs from the stored run's: it is an open pipe, has data, or is another file",
    StdinTerminal "stdin-terminal" "standard input is a terminal and the stored run's was not, so the step may ask a question now; add `</dev/null` if it needs no answer",
    OtherCheckout "other-checkout" "the stored result belongs to another checkout, whose path appears in `{}`",
    UnknownOutput "unknown-output" "`{}` is already in an output folder, and was not there in the stored run",
    OutputKindChanged "output-kind-changed" "the output `{}` already exists as a different kind of file than in the stored run",
    RestoreFailed "restore-failed" "the stored result could not be restored",
    RemoteUnavailable "remote-unavailable" "the remote could not be used",
    RemoteUntrusted "remote-untrusted" "no trusted key signed the remote's result",
    RemoteRefused "remote-refused" "the remote's result was refused",
    RemoteExpired "remote-expired" "the remote has deleted the result or one of its files",
    RemoteEncrypted "remote-encrypted" "the remote is encrypted",
    RemoteWaited "remote-waited" "another machine was running the step, and left no result that applies here",
    RanElsewhere "ran-elsewhere" "the step has run only in another checkout, and its result is kept to that one's path",
    TeamElsewhere "team-elsewhere" "the team's result was built at another path, and can be used only there",
    NotSent "not-sent" "`{}` was not sent",
    HoldsCredential "holds-credential" "`{}` was not sent, because it holds a credential",

    Disabled "disabled" "the cache is turned off",
    Excluded "excluded" "the rule at {} has `cache = false`",
    OtherCache "other-cache" "{} was left in front of the compiler",
    NotFound "command-not-found" "the command `{}` could not be started",
    Failed "failed" "the step failed with {}",
    PluginStopped "plugin-stopped" "{}",
    Interrupted "interrupted" "the step was interrupted",
    Outlived "outlived" "the step left a process running",
    InputDisturbed "input-disturbed" "`{}` changed while the step ran",
    OutputMissing "output-missing" "the step did not make the declared output `{}`",
    OutputDisturbed "output-disturbed" "the output `{}` changed after the step ended",
    OutputShared "output-shared" "another step ran or restored into `{}` at the same time",
    StdinConsumed "stdin-consumed" "the step read standard input",
    StdinUnwatched "stdin-unwatched" "the step may have read standard input",
    TerminalRead "terminal-read" "the terminal was read while the step ran, so its result may depend on what was typed",
    TerminalUnwatched "terminal-unwatched" "the step may have read the terminal, which could not be watched",
    StreamLost "stream-lost" "the step's stdout or stderr could not be passed on",
    SpecialFile "special-file" "`{}` is a device, a FIFO or a socket",
    Unreadable "unreadable" "`{}` cannot be read",
    TooManyPaths "too-many-paths" "the step has more than {} inputs or outputs",
    TooManyTurns "too-many-turns" "the step switched between stdout and stderr more than {} times",
    TooLarge "too-large" "the result is larger than the cache's limit",
    CacheTrouble "cache-trouble" "the cache could not be used",

    TimeChanged "time-changed" "the modification time of `{}` changed, and the step depends on it",
    AccessChanged "access-changed" "the permission to use `{}` changed",
    TwinChanged "twin-changed" "`{}` has the same bytes as another header, and whether `#pragma once` takes them for one file has changed",
    NotShared "not-shared" "the stored result belongs to another checkout, because of `{}`",
    NoTracer "no-tracer" "the step cannot be traced here ({})",
    Nested "nested" "the step ran inside another step, and cannot be cached separately there",
    DisplayChanged "display-changed" "the stored run printed diagnostics, and TERM, COLUMNS or a colour setting differs",
    TracerGained "tracer-gained" "the stored result was made without tracing, so its inputs are less complete than they can be here",
    CommandsChanged "commands-changed" "the compiler would now run other programs, or give them other options",
    TextChanged "text-changed" "the source is now preprocessed to other text, as when a header is found in another place or `__has_include` has another answer",
    Untraceable "untraceable" "the step {}, so what it depends on is unknown",
    SystemPath "system-path" "the step used `{}`, whose content AutoCache cannot check",
    InheritedFile "inherited-file" "the step used `{}` through a file descriptor that it inherited",
    Privileged "privileged" "`{}` cannot gain its privileges while it is traced",
    RanPrivileged "ran-privileged" "the step ran `{}`, which has privileges of its own and so cannot be traced",
    OwnListener "own-listener" "the step installs a seccomp listener, which fails with EBUSY while it is traced",
    Appended "appended" "the step appends to `{}`, which other processes may write to as well",
    ReusedState "reused-state" "the compiler reused its incremental state in `{}`, and so did not read all of its inputs",
    WroteOutside "wrote-outside" "the step changed `{}`, which is outside the checkout and is not a declared output",
    HardLinked "hard-linked" "the output `{}` is a hard link to another file",
    UnexpectedOutput "unexpected-output" "the compiler wrote `{}`, which its arguments do not name",
    HoldsScratchName "holds-scratch-name" "because of `{}`, the result may hold the name of this test's scratch folder, which is new each time",
    NotUnderstood "not-understood" "`{}` is not cached",
    ReadsClock "reads-clock" "the source uses `{}`, which expands to a date or a time",
    AwaitsSecondRun "awaits-second-run" "`{}` may use the clock or random numbers, so the result is reused only once a second run has given the same one",
    ClockMoved "clock-moved" "`{}` may read the clock, and the runs that agreed so far say nothing about the present time",
    Varies "uses-clock" "`{}` differed between two runs with the same inputs",
    OwnerChanged "owner-changed" "the owner of `{}` changed, and the step may depend on it",
    Unseen "unseen" "the compile cannot be traced, and nothing else shows all that `{}` reads",
}

impl Cause {
    pub fn about(self, subject: impl Display) -> Reason {
        let ((kind, message), subject) = (self.text(), subject.to_string());
        let message = message.replacen("{}", &subject, 1);
        Reason::from_parts(kind.into(), subject, message)
    }

    pub(crate) fn unless(self, holds: bool) -> Option<Self> {
        (!holds).then_some(self)
    }

    /// For a cause that has no subject.
    pub fn reason(self) -> Reason {
        self.about("")
    }
}

/// How a message recommends the setting. The report looks for these words.
pub(crate) const REMAP_SETTING: &str = "`remap_paths = true` in autocache.toml";

/// For `map_err`: turns an error at `path` into a reason.
pub(crate) fn unreadable(path: &Path) -> impl Fn(FileError) -> Reason {
    move |error| Cause::Unreadable.about(path).because(error)
}

/// The most files, folders and links that a step's inputs, or its outputs, may come to.
pub const MAX_PATHS: usize = 2_000_000;

pub(crate) fn check_path_count(count: usize) -> Result<(), Reason> {
    if count > MAX_PATHS {
        return Err(Cause::TooManyPaths.about(MAX_PATHS));
    }
    Ok(())
}
