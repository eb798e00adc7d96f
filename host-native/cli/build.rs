//! Links the command statically and at a fixed address, where the system has a static C library.
//!
//! A build starts the command once for each step, and loading libraries would take a third of a hit. Cargo passes no compiler
//! flags on to `cargo install`, so this is done with the linker's arguments alone.

use std::path::Path;
use std::{env, fs};

/// Rust asks for each of these libraries in its shared form. A linker script of that name gives it the archives instead.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -lgcc -lgcc_eh)"),
    ("libm.so", "GROUP(-l:libm.a)"),
    ("libgcc_s.so", "GROUP(-lgcc -lgcc_eh)"),
];

/// The functions that `finder/own_calls.h` replaces.
const WRAPPED: [&str; 8] = [
    "realpath", "readlink", "open64", "statx", "access", "mkdir", "unlink", "rename",
];

/// It needs each of those libraries.
const TRIAL: &str = "#include <math.h>\n#include <unwind.h>\n\
    int main(int count, char **words) { return sin(count) + _Unwind_Backtrace(0, words); }\n";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |name| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let has_tracer = target("OS") == "linux"
        && target("POINTER_WIDTH") == "64"
        && target("ENDIAN") == "little"
        && ["x86_64", "aarch64"].contains(&&*target("ARCH"));
    for name in WRAPPED
        .iter()
        .filter(|_| has_tracer && target("ENV") == "gnu")
    {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap={name}");
    }
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static")
    {
        return;
    }
    let folder = env::var("OUT_DIR").expect("cargo sets it");
    let files = STAND_INS.into_iter().chain([("trial.c", TRIAL)]);
    for (name, text) in files {
        fs::write(Path::new(&folder).join(name), text).expect("OUT_DIR can be written");
    }
    let arguments = [&format!("-L{folder}"), "-static", "-no-pie"];
    let trial = (cc::Build::new().get_compiler().to_command())
        .current_dir(&folder)
        .args(["trial.c", "-o", "trial", "-lm"])
        .args(arguments)
        .output();
    if trial.is_ok_and(|trial| trial.status.success()) {
        for argument in arguments {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    } else {
        println!(
            "cargo::warning=there is no static C library, so each hit will take longer to start"
        );
    }
}
