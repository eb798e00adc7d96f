//! Finds the real compiler, and asks it questions.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use autocache_core::base::{Cause, Digest, Reason};
use autocache_core::front::cc::{Compile, Compiler, Driver, Farm, digest_of_processor, is_cache};

use super::launchers::check_launcher;
use crate::disk::{core_path, native_path};
use crate::front::command::CommandStep;
use crate::platform;
use crate::process::{Environment, Launch, Launcher};
use crate::store::Hint;

pub(super) struct Resolved {
    /// The name that it is run under. A driver finds its other programs from it.
    pub called: OsString,
    /// If there is no compiler, a path at which there is no program.
    pub program: PathBuf,
    real: Option<PathBuf>,
    /// The farm whose link the name leads to before the compiler.
    pub farm: Option<(Farm, Launcher)>,
    /// Why the name has to lead to another cache, if it does.
    pub kept_cache: Option<Reason>,
}

/// `command` is the compiler's name, then its arguments.
pub(super) fn resolve(environment: &Environment, command: &[OsString]) -> Resolved {
    let (name, mut kept_cache) = (Path::new(&command[0]), None);
    let with_real = |program: PathBuf| Some((dunce::canonicalize(&program).ok()?, program));
    let is_us = |(real, _): &(PathBuf, PathBuf)| {
        env::current_exe().is_ok_and(|us| platform::same_file(real, &us))
    };
    let farm_of = |(real, _): &(PathBuf, PathBuf)| Farm::of(core_path(real).as_bytes());
    let is_launcher = |found: &(PathBuf, PathBuf)| {
        is_cache(core_path(&found.0).as_bytes()) || farm_of(found).is_some() || is_us(found)
    };
    // A wrapper that comes earlier on PATH may have started our link under its own name.
    let is_our_name = || env::args_os().next().is_some_and(|us| us == name);
    let (mut farm, called_as) = (None, core_path(name));
    let has_own_name = is_cache(called_as.as_bytes()) || Farm::of(called_as.as_bytes()).is_some();
    let (called, found) = match environment.find_programs(name).find_map(with_real) {
        None => {
            return Resolved {
                called: name.into(),
                program: name.into(),
                real: None,
                farm,
                kept_cache,
            };
        }
        // A launcher that is called by its own name stands for no compiler.
        Some(first) if has_own_name || !(is_launcher(&first) || is_our_name()) => {
            (name.into(), Some(first))
        }
        Some(first)
            if !is_our_name()
                && !is_us(&first)
                && is_cache(core_path(&first.0).as_bytes())
                && {
                    kept_cache = check_launcher(&first.0, &command[1..]).err();
                    kept_cache.is_some()
                } =>
        {
            (name.into(), Some(first))
        }
        Some(first) => {
            let name = Path::new(name.file_name().unwrap_or_default());
            let all = || environment.find_programs(name).filter_map(with_real);
            let later = || all().skip_while(|found| !is_us(found)).chain(all());
            let mut launchers = [first].into_iter().chain(later().take_while(is_launcher));
            farm = launchers.find_map(|found| {
                let words = vec![found.1.clone().into()];
                Some((
                    farm_of(&found)?,
                    Launcher {
                        program: found.1,
                        words,
                    },
                ))
            });
            // A farm's link stands for the next compiler after it.
            let link = farm.as_ref().map(|(_, link)| &link.program);
            let after_link = all().skip_while(|found| Some(&found.1) != link);
            let next = (after_link.chain(later())).find(|found| !is_launcher(found));
            (
                next.as_ref().map_or(name, |(_, program)| program).into(),
                next,
            )
        }
    };
    let (real, program) = found.unzip();
    Resolved {
        called,
        program: program.unwrap_or_default(),
        real,
        farm,
        kept_cache,
    }
}

impl Resolved {
    /// The folder that holds the compiler, which finds its own headers from there.
    pub(super) fn tool_folder(&self) -> Option<autocache_core::base::Path> {
        core_path(self.real.as_ref()?).parent()
    }

    pub(super) fn describe(
        &self,
        step: &CommandStep,
        compile: &Compile,
    ) -> Result<Compiler, Reason> {
        let name = self.called.display();
        let real = self
            .real
            .as_ref()
            .ok_or_else(|| Cause::NotFound.about(&name))?;
        let (_, digest) = step.watch_tool()?;
        let folder = native_path(step.caller.location.folder.as_bytes());
        Driver::check_name(self.called.as_encoded_bytes())?;
        let driver = recognise(step, real, digest)
            .map_err(|error| Cause::Unreadable.about(&name).because(error))?;
        let helpers = compile
            .helper_programs()
            .iter()
            .filter_map(|name| step.caller.environment.find_programs(name.as_ref()).next());
        Ok(Compiler {
            name: self.called.as_encoded_bytes().to_vec(),
            path: core_path(&folder.join(&self.program)),
            digest,
            driver,
            helpers: helpers
                .map(|helper| core_path(&folder.join(helper)))
                .collect(),
        })
    }
}

/// Reads a program that is named like a driver, once for each digest.
fn recognise(step: &CommandStep, real: &Path, digest: Digest) -> io::Result<Driver> {
    const KNOWN: &[u8] = b"known";
    const OPAQUE: &[u8] = b"opaque";
    if !Driver::is_named(core_path(real).as_bytes()) {
        return Ok(Driver::Opaque);
    }
    let hints = step.engine.store().hints();
    match hints.get(digest, Hint::Driver).as_deref() {
        Some(KNOWN) => return Ok(Driver::Known),
        Some(OPAQUE) => return Ok(Driver::Opaque),
        _ => {}
    }
    let program = fs::read(real)?;
    let driver = Driver::of(&program);
    // The program may have been replaced since it was hashed. Without the hint, the next compile reads it again.
    if Digest::of(&program) == digest {
        let _ = hints.set(
            digest,
            Hint::Driver,
            if driver == Driver::Known {
                KNOWN
            } else {
                OPAQUE
            },
        );
    }
    Ok(driver)
}

/// The compiler with other arguments, and none of our streams.
pub(super) fn question<'a>(
    launch: &Launch,
    arguments: impl IntoIterator<Item = &'a [u8]>,
) -> Command {
    let mut command = launch.without_arguments();
    command.args(arguments.into_iter().map(native_path));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    command
}

/// The digest of the options that the compiler expands `native` to.
pub(super) fn ask_about_processor(launch: &Launch, compile: &Compile) -> Result<Digest, Reason> {
    let mut command = question(launch, compile.processor_question());
    let answer = command
        .stderr(Stdio::piped())
        .output()
        .ok()
        .filter(|answer| answer.status.success());
    let answer = answer.ok_or_else(|| {
        Cause::NotUnderstood
            .about("-march=native")
            .because("the compiler did not say which processor features that selects")
    })?;
    Ok(digest_of_processor(&answer.stderr))
}

/// Passes what `reader` gives to `take`, piece by piece, for as long as that returns true.
pub(super) fn read_in_pieces(
    mut reader: impl Read,
    buffer: &mut [u8],
    mut take: impl FnMut(&[u8]) -> bool,
) -> io::Result<()> {
    loop {
        match reader.read(buffer) {
            Ok(length) if length == 0 || !take(&buffer[..length]) => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}
