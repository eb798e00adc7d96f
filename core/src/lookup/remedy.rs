//! What the user can do about an obstacle. It depends on the command, since each has its own options.

use crate::base::Cause::{self, *};
use crate::base::{Path, Reason};
use crate::record::StepKind::{self, BuildScript, Cc, Link, Run, Rustc, Tool, TracedRun};

const UNTRACEABLE: &[Cause] = &[
    NoTracer,
    Untraceable,
    Privileged,
    RanPrivileged,
    OwnListener,
];
const ABOUT_A_FILE: &[Cause] = &[InputDisturbed, SpecialFile, Unreadable];

/// The first row that fits applies.
#[rustfmt::skip]
const REMEDIES: &[(&[StepKind], &[Cause], &str)] = &[
    (&[Run, TracedRun], &[StdinConsumed], "pass --stdin to make that data an input"),
    (&[Run, TracedRun], &[StdinNotEmpty, StdinUnwatched], "add `</dev/null` if the step needs none, or else --stdin"),
    (&[Cc, Tool, Link, Rustc, BuildScript], &[StdinNotEmpty, StdinUnwatched], "add `</dev/null` if the step needs none"),
    (&[TracedRun], UNTRACEABLE, "declare the step's inputs with --in"),
    (&[TracedRun], &[SystemPath], "pass it to --ignore if it cannot change the result, or declare the step's inputs with --in"),
    (&[TracedRun], &[Appended], "pass it to --ignore if it is only a log"),
    (&[TracedRun], &[WroteOutside], "pass it to --out if it is a result, or to --ignore if nothing needs it"),
    (&[TracedRun], &[HardLinked], "have the step copy it, or pass it to --ignore if nothing needs it"),
    (&[TracedRun], &[InheritedFile], "pass the step a file name, or pass the data on standard input with --stdin"),
    (&[TracedRun], &[ReusedState], "turn incremental compilation off, or declare the step's inputs with --in"),
    (&[Run, TracedRun], ABOUT_A_FILE, "pass it to --ignore if it cannot change the result"),
    (&[Run, TracedRun], &[TooManyPaths], "leave some out with --ignore"),
    (&[Run, TracedRun], &[OutputMissing], "correct or drop that --out"),
    (&[Run, TracedRun], &[Outlived], "have the step stop it or wait for it"),
    (&[Run, TracedRun], &[OutputShared], "give each step an --out of its own"),
    (&[Run, TracedRun, Cc, Tool, Link, Rustc, BuildScript], &[TooLarge], "raise `max_size`"),
    (&[Run, TracedRun, Tool], &[TeamElsewhere, RanElsewhere], "if that path does not matter to it, `autocache init` or `relocatable = true` shares it"),
    (&[TracedRun, Cc, Tool, Link, Rustc, BuildScript], &[AwaitsSecondRun, ClockMoved], "if the time and random numbers do not matter to it, give the step a [[step]] rule with `deterministic = true` in autocache.toml"),
    (&[Cc, Tool, Link, Rustc, BuildScript], &[SystemPath], "if it cannot change the result, list it under `ignore` in a [[step]] rule in autocache.toml"),
];

/// What to say of an argument that the user may never have typed, by a piece of it.
#[rustfmt::skip]
const REMARKS: &[(&[Cause], &str, &str)] = &[
    (&[ArgumentAdded, ArgumentRemoved], "-ffile-prefix-map=", "`remap_paths` adds such arguments"),
    (&[ArgumentAdded, ArgumentRemoved], "--remap-path-prefix", "`remap_paths` adds such arguments"),
    (&[NotShared], "-rpath", "CMake leaves the path out with -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON"),
];

/// Adds to the message what a user of this kind of step can do about it, if there is anything.
pub fn with_remedy(mut reason: Reason, kind: StepKind) -> Reason {
    // It may be the stored run's machine that had another, or an update that nobody here asked for.
    if reason.is(FileChanged) && Path::new(reason.subject.as_bytes()).is_of_system() {
        let differs = "` is not the one that the stored run used";
        reason.message = reason.message.replacen("` changed", differs, 1);
    }
    if let Some((.., remark)) = REMARKS.iter().find(|(causes, piece, _)| {
        causes.iter().any(|&cause| reason.is(cause)) && reason.subject.contains(piece)
    }) {
        reason.message = format!("{}; {remark}", reason.message);
    }
    let mut rows = REMEDIES.iter();
    let row = rows.find(|(kinds, causes, _)| {
        kinds.contains(&kind) && causes.iter().any(|&cause| reason.is(cause))
    });
    if let Some((.., remedy)) = row {
        reason.message = format!("{}; {remedy}", reason.message);
    }
    reason
}
