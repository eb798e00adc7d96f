//! The variables that gcc and clang read.

use super::context::Invocation;
use super::driver::Driver;
use super::options::{matches, not_understood};
use super::spelling::screen_mapper;
use crate::base::pattern::matches_any;
use crate::base::{Digest, Reason};
use crate::front::environment::Variable;

/// Lists of folders that are searched for headers.
pub(super) const HEADER_PATHS: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
];
/// Lists of folders that are searched for programs and libraries.
const OTHER_PATHS: &[&str] = &["COMPILER_PATH", "LIBRARY_PATH", "LPATH"];
/// These add arguments that we do not see.
pub(super) const OVERRIDES: &[&str] = &[
    "CCC_*",
    "RC_DEBUG_*",
    "QA_OVERRIDE_GCC3_OPTIONS",
    "GCC_COMPARE_DEBUG",
];
const OTHERS: &[&str] = &[
    "GCC_*",
    "CLANG_*",
    "FORCE_CLANG_*",
    "LOCPATH",
    "NLSPATH",
    "GCONV_PATH",
    "LD_PRELOAD",
    "LD_AUDIT",
    "DYLD_*",
    "SDKROOT",
    "DEVELOPER_DIR",
    "*_DEPLOYMENT_TARGET",
    // gcc, its distributions' patches, and binutils.
    "BINUTILS_ROOT",
    "G++_ROOT",
    "COLLECT_AS_OPTIONS",
    "CXX_MODULE_MAPPER",
    "*BUILD_PATH_PREFIX_MAP",
    "DEB_BUILD_OPTIONS",
    "ANNOBIN",
    "GNUTARGET",
    "POSIXLY_CORRECT",
    "OUTPUT_CHARSET",
    // Clang, mostly for one target each.
    "LLVM_OVERRIDE_PRODUCER",
    "LIBCLANG_DISABLE_PCH_VALIDATION",
    "AS_SECURE_LOG_FILE",
    "OBJECT_MODE",
    "SCE_*",
    "NCC_*",
    "XCC_*",
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_DEVICE_LIB_PATH",
    "INCLUDE",
    "EXTERNAL_INCLUDE",
    "VCINSTALLDIR",
    "VCToolsInstallDir",
];
/// These change only how diagnostics look.
const DISPLAY: &[&str] = &["GCC_COLORS", "GCC_URLS", "TERM_URLS", "NO_COLOR"];
/// So do these, and only at a terminal.
const TERMINAL: &[&str] = &["TERM", "TERMINFO*", "COLORTERM", "COLUMNS"];
/// These make the compiler, or the loader, write to a log.
const LOGS: &[&str] = &[
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "CC_PRINT_*",
    "CC_LOG_DIAGNOSTICS",
    "EXPERIMENTAL_SARIF_SOCKET",
    "LD_DEBUG",
];

/// A compile depends on it only if it expands a time macro, or if it is no number, which clang refuses.
pub(super) const SOURCE_DATE: &str = "SOURCE_DATE_EPOCH";

/// Whether a variable can change what gcc, clang, an assembler or the loader does.
pub(crate) fn steers_toolchain(name: &[u8]) -> bool {
    let lists = [HEADER_PATHS, OTHER_PATHS, OVERRIDES, OTHERS, LOGS];
    lists.iter().any(|list| matches(list, name)) && !matches(DISPLAY, name)
}

fn is_time(value: &[u8]) -> bool {
    (1..=11).contains(&value.len()) && value.iter().all(u8::is_ascii_digit)
}

impl Invocation<'_> {
    /// Refuses a variable that makes a compile uncacheable.
    pub(super) fn check_variables(&self) -> Result<(), Reason> {
        if let Some(log) = self.variables(LOGS).next() {
            return Err(not_understood(
                &log.name,
                "makes the compiler write to a log",
            ));
        }
        self.variables(&["CXX_MODULE_MAPPER"])
            .try_for_each(|mapper| screen_mapper(&mapper.name, &mapper.value))
    }

    /// A hash of the variables that decide how diagnostics look. It matters only to a compile that printed some.
    pub fn display(&self) -> Digest {
        let sees_terminal = self.is_at_terminal || self.compiler.driver == Driver::Opaque;
        let mut display: Vec<_> = self
            .variables(DISPLAY)
            .chain(self.variables(TERMINAL).filter(|_| sees_terminal))
            .map(|variable| [&variable.name[..], b"=", &variable.value].concat())
            .collect();
        display.sort_unstable();
        Digest::of(display.join(&0))
    }

    pub(super) fn variables(&self, patterns: &'static [&str]) -> impl Iterator<Item = &Variable> {
        self.environment
            .iter()
            .filter(move |variable| matches(patterns, &variable.name))
    }

    /// The variables that gcc and clang read, and those that the user added, by name.
    pub(super) fn marked_variables(&self) -> Vec<(&[u8], Vec<u8>)> {
        let mut keyed = Vec::new();
        for Variable { name, value } in self.environment {
            if matches(HEADER_PATHS, name) || matches(OTHER_PATHS, name) {
                let folders: Vec<_> = value
                    .split(|&byte| byte == b':')
                    .map(|folder| self.mark_path(folder))
                    .collect();
                keyed.push((&name[..], folders.join(&b':')));
            } else if matches_any(&self.rules.keyed, name)
                || (name == SOURCE_DATE.as_bytes() && !is_time(value))
                || matches(OVERRIDES, name)
                || (matches(OTHERS, name) && !matches(DISPLAY, name))
            {
                keyed.push((name, value.clone()));
            }
        }
        keyed.sort_unstable();
        keyed
    }
}
