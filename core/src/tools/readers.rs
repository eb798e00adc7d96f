//! How each program uses the environment, the clock and paths, for the steps whose reads are watched.

use super::call::{Argument::Like, Call};
use super::languages::Language;
use super::steps::{BUILD_SCRIPT, RUSTC, is_toolchain};
use super::table::MAKE;
use crate::base::pattern::matches_any;

/// These copy the whole environment when they start, so no `getenv` shows which variables matter. So do interpreters.
const COPY_THE_ENVIRONMENT: &[&str] = &[
    MAKE,
    "{env,printenv,envsubst,awk,gawk,mawk,jq,cmake,ninja,samu,meson,cargo,cargo-*,go,java}",
];
/// With the C toolchain, these use the variables that describe a machine only to find programs and a place for scratch files.
const RUST_TOOLCHAIN: &str =
    "{rustup,rust-lld,rust-objcopy,wasm-ld,wasm-component-ld,lto-wrapper,lto1,autocache-remote}";
/// These take a path only as the way to a file, and put no time into their results.
const UTILITIES: &str = "{{,*-}pkg-config,pkgconf,protoc,protoc-[0-9]*,flatc,nasm,yasm,rustfmt,llvm-config*,which,uname,arch,nproc,getconf,cp,mkdir,rm,chmod,touch,cat,true}";
/// These read the clock whatever they are asked, and print it only in the modes that `REPORTERS` has.
const ALWAYS_READ_THE_CLOCK: &str = "{git,hg,tar,gzip,ls}";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Reader {
    /// rustc or clippy. What it loads as it runs is a macro.
    Rustc,
    /// Any other compiler, a linker or the like.
    Toolchain,
    BuildScript,
    OfEverything,
    Utility,
    /// A program that may do anything with a path, and whose reading of the clock shows nothing.
    OfPaths,
    #[default]
    Other,
}

impl Reader {
    pub(super) fn of(call: &Call) -> Self {
        if call.is(RUSTC) {
            Self::Rustc
        } else if call.is(BUILD_SCRIPT) {
            Self::BuildScript
        } else if call.is("{,*-}{ld,ld.*,objcopy}")
            && call.has(&Like("{binary,-?binary,--*=binary}"))
        {
            // It names symbols after the path of the file that it takes in.
            Self::OfPaths
        } else if is_toolchain(call.name) || call.is(RUST_TOOLCHAIN) {
            Self::Toolchain
        } else if Language::of(call.name).is_some() || matches_any(COPY_THE_ENVIRONMENT, call.name)
        {
            Self::OfEverything
        } else if call.is(UTILITIES) {
            Self::Utility
        } else if call.is(ALWAYS_READ_THE_CLOCK) {
            Self::OfPaths
        } else {
            Self::Other
        }
    }
}
