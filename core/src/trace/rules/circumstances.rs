//! The clock, random numbers, the user and the machine. A result depends on each that the step could have seen, unless a known
//! program's row or the user says otherwise.

use std::collections::{BTreeMap, BTreeSet};

use super::accesses::{Accesses, is_time_zone};
use super::entry::Use;
use super::policy::Vouched;
use super::scripts::names;
use crate::base::pattern::matches_any;
use crate::base::{Cause, Condition, Digest, Files, Path, Reason, show};
use crate::record::{Observation, Span, Standing, TracedState, Volatile};
use crate::tools::{Ask, Asks, Kind, Language, Program, TimeUse, Trait};
use crate::trace::call::{Act, CommandId};
use crate::trace::data::{Command, Question};
use crate::trace::system::{self, Meaning};

const CONDITIONS: [(Ask, Condition); 9] = [
    (Ask::HostName, Condition::HostName),
    (Ask::User, Condition::User),
    (Ask::Processors, Condition::Processors),
    (Ask::Memory, Condition::Memory),
    (Ask::Limits, Condition::Limits),
    (Ask::Network, Condition::Network),
    (Ask::Architecture, Condition::Architecture),
    (Ask::Kernel, Condition::Kernel),
    (Ask::Features, Condition::Features),
];

/// A script that asks for the load passes on whichever of these the step read.
const LOAD_FILES: &[&str] = &["/proc/{loadavg,meminfo,stat,uptime}"];

/// Runtimes read these as they start, and most never hold the same twice. Each row has what stays the same in them, and
/// [`Ask::Chance`] for the rest. The bytes of any other file that describes the machine are a condition.
#[rustfmt::skip]
const SYSTEM_FILES: [(&str, &[Ask]); 7] = [
    ("/proc/cpuinfo", &[Ask::Features, Ask::Processors]),
    ("/proc/{meminfo,vmstat,zoneinfo,swaps}", &[Ask::Memory, Ask::Chance]),
    ("/proc/{stat,loadavg,uptime,pressure/*}", &[Ask::Processors, Ask::Chance]),
    ("/proc/{,self/}net/*", &[Ask::Network, Ask::Chance]),
    ("/proc/self/limits", &[Ask::Limits]),
    ("/sys/devices/system/{cpu,node}{,/**}", &[Ask::Processors]),
    ("{/sys/fs/cgroup/**,/proc/cgroups}", &[Ask::Processors, Ask::Memory]),
];

/// What the step may have passed on.
#[derive(Default)]
struct Asked<'t> {
    /// Each with the name of the program or the script.
    asks: Vec<(String, Asks)>,
    /// Those whose answers the trace has.
    conditions: BTreeSet<&'t Condition>,
    obstacles: Vec<Reason>,
}

/// Whether all that the program asks for counts.
pub(super) fn is_distrusted(accesses: &Accesses, program: &Program) -> bool {
    accesses.policy.vouched == Vouched::Nothing
        && !program.is_known
        && !program.language.is_some_and(Language::is_closed)
}

/// The observations, and the obstacles. `now` is the time after the step.
pub(super) fn observe(
    accesses: &Accesses,
    files: &dyn Files,
    now: i64,
) -> (Vec<Observation>, Vec<Reason>) {
    let trace = accesses.trace;
    let mut asked = Asked::default();
    for (id, command) in trace.processes() {
        let asks = asks_of_command(accesses, id, command, &mut asked);
        asked.asks.push((command.name(), asks));
    }
    asked.obstacles.extend(obstacles_of_known_tool(accesses));
    (asked.asks).extend(
        accesses
            .scripts
            .asks
            .iter()
            .map(|(_, name, asks)| (name.clone(), *asks)),
    );
    let mut read_clock = compilers_that_date(accesses);
    let is_vouched_for = accesses.policy.vouched > Vouched::Nothing;
    if !is_vouched_for {
        read_clock.extend(takers_of_new_times(accesses));
        asked.asks.push(("a macro".into(), accesses.asks_of_rust));
    }
    let names = read_clock.into_iter().map(|id| trace.commands[id.0].name());
    (asked.asks).extend(names.map(|name| (name, Asks::from_iter([Ask::Clock]))));
    // What the step made belongs to its user.
    let sees_owner =
        |one: &&Use| one.sees_own_change() && accesses.program(one).passes_on.has(Ask::FileOwners);
    let names = accesses
        .uses
        .iter()
        .filter(sees_owner)
        .map(|one| trace.commands[one.command.0].name());
    (asked.asks).extend(
        names
            .take(1)
            .map(|name| (name, Asks::from_iter([Ask::User]))),
    );
    let inherited = Vec::from_iter(
        trace
            .inner_steps
            .iter()
            .filter_map(|inner| inner.volatile.as_deref()),
    );
    for Volatile {
        asker,
        first_run,
        standing,
        ..
    } in &inherited
    {
        let asks = [
            first_run.map(|_| Ask::Clock),
            (!matches!(standing, Standing::Agreed(_))).then_some(Ask::Chance),
        ];
        // A user who vouches for the unknown code in a step vouches for that in the steps inside it.
        if !is_vouched_for {
            asked
                .asks
                .push((asker.clone(), asks.into_iter().flatten().collect()));
        }
    }

    // Each with its value when the step asked, if that is known.
    let mut conditions: BTreeMap<Condition, Option<Digest>> = BTreeMap::new();
    let asker = |ask| {
        asked
            .asks
            .iter()
            .find(|(_, asks)| asks.has(ask))
            .map(|(name, _)| name)
    };
    conditions.extend(
        CONDITIONS
            .into_iter()
            .filter_map(|(ask, condition)| asker(ask).map(|_| (condition, None))),
    );
    let answers = (trace.answers.iter()).filter(|(condition, _)| {
        matches!(condition, Condition::Socket(_)) || asked.conditions.contains(condition)
    });
    let of_inner_steps = trace.inner_steps.iter().flat_map(|inner| &inner.conditions);
    let of_inner_steps = of_inner_steps
        .map(|(condition, digest)| (condition, digest))
        .filter(|(condition, _)| condition.is_of_machine());
    conditions.extend(
        of_inner_steps
            .chain(answers)
            .map(|(condition, digest)| (condition.clone(), Some(*digest))),
    );

    let mut observations = Vec::new();
    let mut obstacles = Vec::new();
    for (condition, earlier) in conditions {
        match files
            .answer(&condition)
            .filter(|&now| earlier.is_none_or(|earlier| earlier == now))
        {
            Some(digest) => observations.push(Observation::of(condition, digest)),
            None => obstacles.push(disturbed(&condition)),
        }
    }
    let volatile = asker(Ask::Clock)
        .or(asker(Ask::Chance))
        .filter(|_| accesses.policy.vouched < Vouched::Deterministic);
    observations.extend(volatile.map(|name| {
        let is_bundler = |program: &Program| program.has(Trait::OnlyReadsCode);
        Observation::without_path(TracedState::Volatile(Box::new(Volatile {
            asker: name.clone(),
            prints_durations: accesses.programs.iter().any(is_bundler)
                || inherited.iter().any(|inner| inner.prints_durations),
            first_run: asker(Ask::Clock).map(|_| Span {
                start: trace.started,
                end: now,
                offset: files.utc_offset(),
            }),
            standing: Standing::RanOnce,
        })))
    }));
    (observations, [asked.obstacles, obstacles].concat())
}

fn disturbed(condition: &Condition) -> Reason {
    match condition {
        Condition::SystemFile(path) => Cause::InputDisturbed.about(path),
        Condition::Socket(name) => Cause::Untraceable.about(format_args!(
            "used `{}` while a socket there was opened or closed",
            show(name)
        )),
        _ => condition.changed(),
    }
}

fn asks_of_command<'t>(
    accesses: &Accesses<'t>,
    id: CommandId,
    command: &Command,
    asked: &mut Asked<'t>,
) -> Asks {
    let program = &accesses.programs[id.0];
    let is_distrusted = is_distrusted(accesses, program);
    let mut asks = match is_for_autoconfs_log(accesses, command) {
        true => program.passes_on.without(Ask::HostName),
        false => program.passes_on,
    };
    let mut add = |more: &[Ask]| asks.add(more.iter().copied().collect());
    // An open language's start-up makes the same calls as code that uses the answers.
    if is_distrusted && (program.language.is_some() || !command.is_heard) {
        add(&[Ask::Clock, Ask::Chance]);
    }
    // No call shows that a program asks the processor what it is. A build script's sources do.
    if is_distrusted && program.kind() != Some(Kind::BuildScript) {
        add(&[Ask::Features]);
    }
    for (question, is_by_plugin) in &command.questions {
        let is_macro = *is_by_plugin
            && program.kind() == Some(Kind::Rustc)
            && accesses.policy.vouched == Vouched::Nothing;
        let mut refuse = |what| asked.obstacles.push(Cause::Untraceable.about(what));
        match question {
            Question::SystemPath { written, path, act } => {
                match of_system_path(accesses, (command, program), written, path, *act) {
                    Ok(SystemUse::Asks(asks)) => add(asks),
                    Ok(SystemUse::Answer(condition)) => {
                        match accesses.trace.answers.get_key_value(&condition) {
                            Some((condition, _)) => _ = asked.conditions.insert(condition),
                            None => asked.obstacles.push(Cause::SystemPath.about(written)),
                        }
                    }
                    Err(reason) => asked.obstacles.push(reason),
                }
            }
            Question::NetworkSettings if program.has(Trait::ManagesNetwork) => {
                refuse("showed or changed the network's settings")
            }
            Question::OtherProcess if !program.has(Trait::ChecksOnOthers) => {
                refuse("signalled a process that it did not start")
            }
            Question::FakeOwners if !ignores_owners(program) => {
                refuse("ran under fakeroot, which makes up the owners and modes of files")
            }
            _ if !(is_distrusted || is_macro) => {}
            Question::Clock => add(&[Ask::Clock]),
            Question::Timer | Question::RandomNumbers => add(&[Ask::Chance]),
            Question::SystemName => add(&[Ask::HostName, Ask::Kernel, Ask::Architecture]),
            Question::User => add(&[Ask::User]),
            Question::Processors => add(&[Ask::Processors]),
            Question::Memory => add(&[Ask::Memory]),
            Question::Limits => add(&[Ask::Limits]),
            Question::Network | Question::NetworkSettings => add(&[Ask::Network]),
            Question::Variable(_)
            | Question::CurrentFolder
            | Question::OtherProcess
            | Question::FakeOwners
            | Question::OwnMode
            | Question::TerminalWidth => {}
        }
    }
    asks
}

/// Whether it is part of a toolchain that neither reads nor copies a file's owner or mode.
fn ignores_owners(program: &Program) -> bool {
    let is_toolchain = |kind: Kind| kind.is_toolchain() && kind != Kind::Copier;
    program.is_known
        && program.kind().is_some_and(is_toolchain)
        && !program.passes_on.has(Ask::FileOwners)
}

/// Whether a shell ran it for the host's name, and only Autoconf's own lines can have asked for that.
fn is_for_autoconfs_log(accesses: &Accesses, command: &Command) -> bool {
    let is_shell = |by: &CommandId| accesses.programs[by.0].language == Some(Language::Shell);
    matches!(command.words()[..], [b"hostname"] | [b"uname", b"-n"])
        && accesses.scripts.is_of_autoconf
        && !accesses.scripts.name_host
        && !command.started_by.is_empty()
        && command.started_by.iter().all(is_shell)
}

/// The compilers that expanded `__DATE__` or the like. A compile has a review of its own for this.
pub(super) fn compilers_that_date(accesses: &Accesses) -> BTreeSet<CommandId> {
    let uses = accesses
        .uses
        .iter()
        .filter(|_| accesses.policy.is_any_command());
    let found = uses.filter(|one| {
        matches!(
            accesses.program(one).kind(),
            Some(Kind::Compiler | Kind::Driver)
        ) && is_time_zone(&accesses.entries[one.id].path)
            && (accesses.scripts.name_time_macro
                || !accesses.program(one).has(Trait::AlwaysReadsClock))
    });
    found.map(|one| one.command).collect()
}

/// The commands that may have passed on the time of something which the step had just changed, and so the present time.
fn takers_of_new_times(accesses: &Accesses) -> BTreeSet<CommandId> {
    let is_under = |one: &Use, start: &[u8]| {
        (accesses.entries[one.id].path.parts()).any(|name| name.starts_with(start))
    };
    let takes = |one: &&Use| {
        let program = accesses.program(one);
        match program.kind() {
            Some(Kind::BuildScript) => accesses.asks_of_rust.has(Ask::FileTimes),
            // Automake packs this folder to find a `tar` that works, and then removes it.
            _ if program.times >= TimeUse::Copies => !is_under(one, b"conftest.dir"),
            // Autoconf's test programs look at their own scratch files.
            _ => {
                one.does(Act::Stat)
                    && is_distrusted(accesses, program)
                    && !is_under(one, b"conftest")
            }
        }
    };
    let of_new = accesses
        .uses
        .iter()
        .filter(|one| one.sees_own_change() && !one.found.is_old);
    of_new.filter(takes).map(|one| one.command).collect()
}

/// The host does not look into the processes of a tool that it knows, so their questions are all in one place.
fn obstacles_of_known_tool(accesses: &Accesses) -> Vec<Reason> {
    let (command, program) = (
        &accesses.trace.commands[CommandId::HOST.0],
        &accesses.programs[CommandId::HOST.0],
    );
    let obstacle = |(question, _): &(Question, bool)| match question {
        Question::SystemPath { written, path, act } => {
            of_system_path(accesses, (command, program), written, path, *act).err()
        }
        Question::OtherProcess => {
            Some(Cause::Untraceable.about("signalled a process that it did not start"))
        }
        _ => None,
    };
    command.questions.iter().filter_map(obstacle).collect()
}

enum SystemUse {
    Asks(&'static [Ask]),
    /// The answer itself is a condition.
    Answer(Condition),
}

/// What a call on a path in `/proc`, `/sys` or `/dev` comes to.
fn of_system_path(
    accesses: &Accesses,
    (command, program): (&Command, &Program),
    written: &Path,
    path: &Path,
    act: Act,
) -> Result<SystemUse, Reason> {
    const NOTHING: Result<SystemUse, Reason> = Ok(SystemUse::Asks(&[]));
    let (policy, bytes) = (accesses.policy, path.as_bytes());
    let refusal = || Err(Cause::SystemPath.about(written));
    let meaning = system::meaning(bytes, act);
    match meaning {
        Meaning::Nothing => return NOTHING,
        _ if policy.keyed.contains(written) => return NOTHING,
        // Before CMake kills a child, as it does one that could not be started, it looks for that one's children.
        _ if program.language == Some(Language::CMake)
            && crate::base::pattern::matches(b"/proc{,/,/[0-9]*/stat}", written.as_bytes())
            && !(accesses.scripts.system_files.iter()).any(|it| it.name() == b"stat") =>
        {
            return NOTHING;
        }
        Meaning::RandomNumbers => {
            let is_own_seed = program.is_known
                && program.kind().is_some_and(|kind| kind.is_toolchain())
                || program.has(Trait::OnlyReadsCode)
                // CMake names its temporary files at random.
                || (program.language == Some(Language::CMake) && !accesses.scripts.system_files.contains(path))
                || program.has(Trait::ChecksOnOthers);
            let counts = is_distrusted(accesses, program)
                || (!is_own_seed
                    && (program.is_known || program.language.is_some_and(Language::is_closed)));
            return Ok(SystemUse::Asks(if counts { &[Ask::Chance] } else { &[] }));
        }
        Meaning::Terminal if program.has(Trait::MeasuresTerminal) => {
            return Ok(SystemUse::Answer(Condition::TerminalWidth));
        }
        Meaning::Terminal | Meaning::Unaccountable => return refusal(),
        _ if !policy.is_any_command() && !system::is_read_by_libraries(bytes) => return refusal(),
        _ if !policy.is_any_command() => return NOTHING,
        Meaning::OfTheMachine | Meaning::OfTheProcess => {}
    }
    // A runtime reads the machine's size to choose its heap and its threads. The same read is an input when a tool passes it on.
    let is_passed_on = program.has(Trait::ReportsSystem)
        || accesses.scripts.system_files.contains(path)
        || (program
            .language
            .is_none_or(|language| language != Language::Shell)
            && names(&command.words.join(&b' '), path))
        || (matches_any(LOAD_FILES, bytes)
            && program.language.is_some()
            && accesses.scripts.ask(program.language, Ask::Load));
    let row = SYSTEM_FILES
        .iter()
        .find(|(pattern, _)| matches_any(&[pattern], bytes));
    match (meaning, row) {
        (Meaning::OfTheMachine, _) if is_passed_on => {
            Ok(SystemUse::Answer(Condition::SystemFile(path.clone())))
        }
        // No later run can read the same in a process's own file.
        _ if is_passed_on => Err(Cause::SystemPath.about(path)),
        _ if !is_distrusted(accesses, program) => {
            Ok(SystemUse::Asks(if bytes == b"/proc/cpuinfo" {
                &[Ask::Features]
            } else {
                &[]
            }))
        }
        (_, Some((_, asks))) => Ok(SystemUse::Asks(asks)),
        _ if system::is_read_by_libraries(bytes) || path.name() == b"environ" => NOTHING,
        (Meaning::OfTheMachine, _) => Ok(SystemUse::Answer(Condition::SystemFile(path.clone()))),
        _ => Ok(SystemUse::Asks(&[Ask::Chance])),
    }
}
