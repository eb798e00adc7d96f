//! Other compiler caches, and this one, where a build has stacked them.
//!
//! Another cache is skipped only if each of its settings is known to leave the compiler, its arguments and its result alone.

use super::driver::words_of;
use crate::base::pattern::matches_any;
use crate::base::{Cause, Reason, show};
use crate::tools::{Family, Kind, kind_of, recognise};

/// These only say where ccache keeps results, and when it takes one for a hit.
const HARMLESS_CCACHE: &[&str] = &[
    "{cache_dir,cache_dir_levels,temporary_dir,max_files,max_size,limit_multiple,compression,compression_level,umask}",
    "{file_clone,hard_link,inode_cache,namespace,remote_only,remote_storage,secondary_storage,reshare}",
    "{debug,debug_dir,debug_level,log_file,stats,stats_log}",
    "{disable,recache,read_only,read_only_direct,direct_mode,depend_mode,compiler_check,compiler_type}",
    "{sloppiness,hash_dir,extra_files_to_hash,ignore_headers_in_manifest,ignore_options,pch_external_checksum}",
];
/// Many projects set this, to what is now the default.
const SECOND_PREPROCESSING: (&str, &str) = ("run_second_cpp", "true");

/// Likewise for sccache: its variables without `SCCACHE_`, and the top-level keys of its file.
const HARMLESS_SCCACHE: &[&str] = &[
    "{DIR,CACHE_SIZE,CACHE_ZSTD_LEVEL,CONF,CACHED_CONF,PATH,DIRECT,RECACHE,NO_CACHE,LOCAL_RW_MODE,BASEDIRS}",
    "{EXTRAFILES,C_CUSTOM_CACHE_BUSTER,CACHE_MULTIARCH,MULTILEVEL_*}",
    "{BUCKET,ENDPOINT,REGION,{S3,GCS,GHA,AZURE,WEBDAV,REDIS,MEMCACHED,OSS,COS}{,_*}}",
    "{SERVER_PORT,SERVER_UDS,IDLE_TIMEOUT,NO_DAEMON,STARTUP_NOTIFY,MAX_FRAME_LENGTH,IGNORE_SERVER_IO_ERROR}",
    "{LOG,LOG_*,ERROR_LOG,ALLOW_CORE_DUMPS}",
    "{cache,basedirs,server_startup_timeout_ms}",
];

/// How a host learns the settings of another cache. `None` means that they cannot be read.
pub trait CacheSettings {
    /// What `ccache --show-config` prints.
    fn of_ccache(&self) -> Option<String>;
    /// The names of sccache's variables without `SCCACHE_`, and the top-level keys of its file.
    fn of_sccache(&self) -> Option<Vec<String>>;
}

/// Whether the program at `path` is a compiler cache. A link to one is no compiler, and would find our link on PATH again.
pub fn is_cache(path: &[u8]) -> bool {
    matches!(words_of(path)[..], [name] if name == b"autocache" || kind_of(name) == Some(Kind::CompilerCache))
}

/// How many of the first `words` put a cache in front of a compiler.
pub fn launcher_words(words: &[&[u8]]) -> Option<usize> {
    let first = words.first().filter(|first| is_cache(first))?;
    let count = match words_of(first)[..] {
        [b"autocache"] if matches!(words.get(1..3)?, [b"cc", [first, ..]] if *first != b'-') => 2,
        [b"autocache"] => recognise(&words[1..2])
            .filter(|tool| matches!(tool.family, Family::Driver | Family::Rustc))
            .map(|_| 1)?,
        _ => 1,
    };
    // ccache takes its own options, and settings as `key=value`, before the compiler.
    let next = words.get(count)?;
    (!next.starts_with(b"-") && !next.contains(&b'=')).then_some(count)
}

/// Fails unless leaving out the cache at `path` changes no result. `arguments` are the compiler's, with response files expanded.
pub fn check_skippable(
    path: &[u8],
    arguments: &[Vec<u8>],
    settings: &dyn CacheSettings,
) -> Result<(), Reason> {
    let name = words_of(path).pop().unwrap_or_default();
    let unknown = match name {
        b"autocache" => return Ok(()),
        b"ccache" => match arguments.iter().find(|word| word.starts_with(b"--ccache-")) {
            Some(option) => Some(Some(show(option))),
            None => settings.of_ccache().map(|text| unknown_to_ccache(&text)),
        },
        b"sccache" => settings.of_sccache().map(|names| {
            let mut names = names.into_iter();
            names.find(|name| !matches_any(HARMLESS_SCCACHE, name.as_bytes()))
        }),
        _ => None,
    };
    let kept = Cause::OtherCache.about(show(name));
    match unknown {
        Some(None) => Ok(()),
        Some(Some(setting)) => Err(kept.because(format_args!(
            "its setting `{setting}` can change the result"
        ))),
        None => Err(kept.because("AutoCache cannot tell how it changes the result")),
    }
}

/// Each line is `(ORIGIN) KEY = VALUE`, where the origin is a file's path or a word.
fn unknown_to_ccache(text: &str) -> Option<String> {
    let changed = text.lines().filter(|line| !line.starts_with("(default) "));
    let mut settings = changed.map(|line| {
        let (start, value) = line.split_once(" = ").unwrap_or((line, line));
        (start.rsplit(' ').next().unwrap_or_default(), value)
    });
    let unknown = settings.find(|(key, value)| {
        !value.is_empty()
            && !matches_any(HARMLESS_CCACHE, key.as_bytes())
            && (*key, *value) != SECOND_PREPROCESSING
    });
    unknown.map(|(key, _)| key.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_is_not_known_keeps_ccache() {
        let usual = "(default) compiler_type = auto\n(/a b/ccache.conf) max_size = 1G\n(environment) run_second_cpp = true\n(environment) path = \n";
        assert_eq!(unknown_to_ccache(usual), None);
        for key in ["compiler", "run_second_cpp", "of_a_later_release"] {
            let text = format!("{usual}(environment) {key} = false\n");
            assert_eq!(unknown_to_ccache(&text).as_deref(), Some(key));
        }
    }
}
