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
    Forced "forced" "{} asked for a run",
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
    StreamsChanged "streams-changed" "stdout and stderr differ from the stored run's: a terminal or not, its width, or one file or two",
    StdinNotEmpty "stdin-not-empty" "standard input is not what the stored run had: it is open, has data, or is another file; `</dev/null` or --stdin settles it",
    OtherCheckout "other-checkout" "the stored result belongs to another checkout, whose path shows in `{}`",
    UnknownOutput "unknown-output" "`{}` is among the outputs, and the stored run did not meet it",
    OutputKindChanged "output-kind-changed" "the output `{}` is not the kind of file that the stored run met",
    RestoreFailed "restore-failed" "the stored result could not be restored",
    RemoteUnavailable "remote-unavailable" "the remote could not be used",
    RemoteUntrusted "remote-untrusted" "no trusted key signed the remote's result",
    RemoteRefused "remote-refused" "the remote's result was refused",
    RemoteExpired "remote-expired" "the remote's result, or a file of it, has been evicted there",
    RemoteEncrypted "remote-encrypted" "the remote is encrypted",
    RemoteWaited "remote-waited" "another machine was running the step, and left no result that applies here",
    TeamElsewhere "team-elsewhere" "the team ran the step at another path, and its result belongs there",
    NotSent "not-sent" "`{}` was not sent",

    Disabled "disabled" "the cache is turned off",
    Excluded "excluded" "the rule at {} has `cache = false`",
    NotFound "command-not-found" "the command `{}` could not be started",
    Failed "failed" "the step failed with {}",
    PluginStopped "plugin-stopped" "{}",
    Interrupted "interrupted" "the step was interrupted",
    Outlived "outlived" "the step left a process running",
    InputDisturbed "input-disturbed" "`{}` changed while the step ran",
    OutputMissing "output-missing" "the step did not make the declared output `{}`",
    OutputDisturbed "output-disturbed" "the output `{}` changed after the step ended",
    OutputShared "output-shared" "another step ran or restored into `{}` at the same time",
    StdinConsumed "stdin-consumed" "the step read standard input; --stdin puts it in the key",
    StdinUnwatched "stdin-unwatched" "the step may have read standard input; `</dev/null` or --stdin settles it",
    StreamLost "stream-lost" "the step's stdout or stderr could not be passed on",
    SpecialFile "special-file" "`{}` is a device, a FIFO or a socket",
    Unreadable "unreadable" "`{}` cannot be read",
    TooManyPaths "too-many-paths" "the step has more than {} inputs or outputs",
    TooManyTurns "too-many-turns" "stdout and stderr took more than {} turns",
    TooLarge "too-large" "the result is larger than the cache's limit",
    CacheTrouble "cache-trouble" "the cache could not be used",

    TimeChanged "time-changed" "the modification time of `{}` changed, and the step depends on it",
    AccessChanged "access-changed" "the permission to use `{}` changed",
    TwinChanged "twin-changed" "`{}` and a header with the same bytes became or ceased to be one file for `#pragma once`",
    NotShared "not-shared" "the stored result belongs to another checkout, because of `{}`",
    NoTracer "no-tracer" "the step cannot be traced here",
    Nested "nested" "the step is part of another, which cannot hold steps of its own",
    DisplayChanged "display-changed" "the stored run printed diagnostics, and TERM, COLUMNS or a colour setting differs",
    TracerGained "tracer-gained" "the stored result was made without a tracer, and there is one now",
    Untraceable "untraceable" "the step {}, which the tracer cannot account for",
    SystemPath "system-path" "the step used `{}`, which the tracer cannot account for",
    InheritedFile "inherited-file" "the step used `{}` through a descriptor that it was handed open",
    Privileged "privileged" "`{}` cannot gain its privileges while it is traced",
    OwnListener "own-listener" "the step installs a seccomp listener, which fails with EBUSY while it is traced",
    Appended "appended" "the step appends to `{}`, which others may be writing too",
    ReusedState "reused-state" "the compiler reused `{}`, which hides some of its inputs",
    WroteOutside "wrote-outside" "the step changed `{}`, which is outside the root and its named outputs",
    HardLinked "hard-linked" "the output `{}` is a hard link to another file",
    UnexpectedOutput "unexpected-output" "the compiler wrote `{}`, which its arguments do not name",
    NotUnderstood "not-understood" "`{}` is not cached",
    ReadsClock "reads-clock" "the source expands `{}`, which is the time",
    UsesClock "uses-clock" "the step {}, so no two runs are alike",
    Unseen "unseen" "the compile cannot be traced, and its dependency file does not show all that `{}` reads",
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
