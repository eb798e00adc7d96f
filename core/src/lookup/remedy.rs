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

const INCREMENTAL: &str = "incremental=";

/// What to say of an argument that the user may never have typed, by a piece of it.
#[rustfmt::skip]
const REMARKS: &[(&[Cause], &str, &str)] = &[
    (&[ArgumentAdded, ArgumentRemoved], "-ffile-prefix-map=", "`remap_paths` adds such arguments"),
    (&[ArgumentAdded, ArgumentRemoved], "--remap-path-prefix", "`remap_paths` adds such arguments"),
    (&[ArgumentAdded, ArgumentRemoved], INCREMENTAL, "give CARGO_INCREMENTAL the same value everywhere"),
    (&[NotShared], "-rpath", "CMake leaves the path out with -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON"),
];

/// Leaves out the reasons that only follow from another, or that name an option which the user did not give.
pub fn without_noise(mut reasons: Vec<Reason>, kind: StepKind) -> Vec<Reason> {
    // cargo's hashes, and so much else, differ with this one argument.
    let is_incremental = |reason: &Reason| {
        (reason.is(ArgumentAdded) || reason.is(ArgumentRemoved))
            && reason.subject.contains(INCREMENTAL)
    };
    if reasons.iter().any(is_incremental) {
        reasons.retain(|it| is_incremental(it) || !(it.is(OptionChanged) || it.is(ContextChanged)));
    }
    if matches!(kind, Link | Tool) {
        // We made these from the step's arguments.
        let is_derived = |reason: &mut Reason| {
            reason.is(OptionChanged) && ["--in", "--out", "--key"].contains(&&*reason.subject)
        };
        let derived = Vec::from_iter(reasons.extract_if(.., is_derived));
        let is_argument = |it: &&Reason| {
            [ArgumentChanged, ArgumentAdded, ArgumentRemoved]
                .iter()
                .any(|&cause| it.is(cause))
        };
        let arguments =
            String::from_iter(reasons.iter().filter(is_argument).map(|it| &*it.message));
        let is_named = |file: &str| arguments.contains(&format!("`{file}`"));
        reasons.retain(|it| !((it.is(FileAdded) || it.is(FileRemoved)) && is_named(&it.subject)));
        if reasons.is_empty() && !derived.is_empty() {
            reasons.push(SourceChanged.reason());
        }
    }
    // A settings file gives these as often as an option does.
    for reason in reasons.iter_mut().filter(|reason| reason.is(OptionChanged)) {
        reason.message = (reason.message)
            .replacen(
                "the option `--ignore-env`",
                "the list of ignored variables",
                1,
            )
            .replacen("the option `--ignore`", "the list of ignored paths", 1);
    }
    reasons
}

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
