//! Compiles that distcc or icecream sends to other machines.
//!
//! The tracer cannot follow one there. But all that the farm gets from here is what the preprocessor reads, so a traced run of
//! that gives the inputs.

use std::ffi::OsString;
use std::process::Stdio;

use autocache_core::base::{Cause, Reason, show};
use autocache_core::front::cc::{Farm, Invocation, precompiled_forms};
use autocache_core::trace::{Act, Follow, Recording, Request};

use super::compiler::question;
use super::request::respell;
use super::untraced;
use crate::front::command::{CommandStep, as_bytes};
use crate::platform::tracer::Tracer;
use crate::platform::{self, Programs};
use crate::process::{Environment, Launch, Launcher};

/// Takes a farm's client off the front of `command`, if one is there and installed.
pub(super) fn take_client(command: &mut Vec<OsString>) -> Option<(Farm, Launcher)> {
    let farm = Farm::in_front_of(&as_bytes(&command[..command.len().min(2)]))?;
    let environment = Environment::of_this_process();
    let program = environment.find_programs(command[0].as_ref()).next()?;
    let words = vec![command.remove(0), command[0].clone()];
    Some((farm, Launcher { program, words }))
}

pub(crate) fn without_farm(mut command: Vec<OsString>) -> Vec<OsString> {
    take_client(&mut command);
    command
}

pub(super) fn record_inputs(
    step: &CommandStep,
    invocation: &Invocation,
    launch: &Launch,
    recording: Recording,
    programs: Programs,
) -> Result<Recording, Reason> {
    let compile = invocation.compile;
    let unseen = |subject: &[u8]| Cause::Unseen.about(show(subject));
    if let Some(option) = compile.uses_unlisted_files() {
        return Err(unseen(option));
    }
    let arguments = [&b"-E"[..], b"-w"].into_iter();
    let mut command = question(launch, arguments.chain(compile.preprocessor_arguments()));
    command.stdout(Stdio::null());
    let tracer = step.attach(&mut command, launch, recording, programs);
    let exit = platform::run_in_our_place(command);
    let trace = tracer.and_then(Tracer::finish);
    let mut recording = trace
        .map_err(|error| Cause::NoTracer.about(error))?
        .recording;
    if !exit.is_ok_and(|exit| exit == autocache_core::record::Exit::SUCCESS) {
        return Err(unseen(&compile.source));
    }
    // The client compiles here when the farm is busy, and the compiler then prefers a precompiled header.
    let headers = recording
        .files_from(0)
        .map(|(path, ..)| path)
        .filter(|path| {
            path.is_within(&invocation.location.root) || path.is_within(&invocation.location.folder)
        });
    let precompiled = Vec::from_iter(headers.flat_map(|path| precompiled_forms(path.as_bytes())));
    for path in precompiled.into_iter().chain([respell(&compile.source)]) {
        recording.access(&step.disk, Request::known(&path, Follow::Yes), Act::Read);
    }
    untraced::record_compile(step, invocation, &mut recording);
    Ok(recording)
}
