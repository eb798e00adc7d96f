//! Takes other caches off the front of a compiler's command line, where that changes nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use autocache_core::base::Reason;
use autocache_core::front::cc::{
    CacheSettings, check_skippable, expand_response_files, launcher_words,
};

use super::request::read_response_file;
use crate::disk::{core_path, native_path};
use crate::error::if_found;
use crate::front::command::as_bytes;
use crate::process::Environment;

/// Removes the caches in front of the command's compiler. One cache is enough, and their files would be taken for the compile's.
/// An error says why the cache that is now first has to stay.
pub(crate) fn skip_launchers(command: &mut Vec<OsString>) -> Result<(), Reason> {
    loop {
        let words = Vec::from_iter(command.iter().take(3).map(|word| word.as_encoded_bytes()));
        let installed = launcher_words(&words).and_then(|count| {
            let environment = Environment::of_this_process();
            Some((
                count,
                environment.find_programs(command[0].as_ref()).next()?,
            ))
        });
        let Some((count, program)) = installed else {
            return Ok(());
        };
        check_launcher(&program, &command[count..])?;
        command.drain(..count);
    }
}

/// Fails unless the cache at `program` may be left out of a call with these `arguments`.
pub(super) fn check_launcher(program: &Path, arguments: &[OsString]) -> Result<(), Reason> {
    let arguments = as_bytes(arguments);
    let expanded = expand_response_files(&arguments, |name| read_response_file(&native_path(name)));
    let path = core_path(program);
    check_skippable(
        path.as_bytes(),
        &expanded.unwrap_or(arguments),
        &Installed(program),
    )
}

struct Installed<'a>(&'a Path);

impl CacheSettings for Installed<'_> {
    /// Only ccache knows all the places that it reads settings from.
    fn of_ccache(&self) -> Option<String> {
        let mut command = Command::new(self.0);
        let answer = command
            .arg("--show-config")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        (answer.status.success()).then(|| String::from_utf8_lossy(&answer.stdout).into())
    }

    fn of_sccache(&self) -> Option<Vec<String>> {
        let text = if_found(fs::read_to_string(sccache_file()?)).ok()?;
        let file: toml::Table = text.unwrap_or_default().parse().ok()?;
        let variables = env::vars_os()
            .filter_map(|(name, _)| Some(name.to_string_lossy().strip_prefix("SCCACHE_")?.into()));
        Some(
            variables
                .chain(file.into_iter().map(|(key, _)| key))
                .collect(),
        )
    }
}

fn sccache_file() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let usual = || match env::consts::OS {
        "windows" => Some(variable("APPDATA")?.join("Mozilla/sccache/config/config")),
        "macos" => {
            Some(env::home_dir()?.join("Library/Application Support/Mozilla.sccache/config"))
        }
        _ => Some(
            variable("XDG_CONFIG_HOME")
                .or_else(|| Some(env::home_dir()?.join(".config")))?
                .join("sccache/config"),
        ),
    };
    variable("SCCACHE_CONF").or_else(usual)
}
