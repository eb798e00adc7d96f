//! Compiles the library that finds a build's steps, so that the command can carry it inside itself.

#[cfg(feature = "command")]
#[path = "src/platform/shared.rs"]
mod shared;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_tracer)");
    let target = |name| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let has_tracer = target("OS") == "linux"
        && target("POINTER_WIDTH") == "64"
        && target("ENDIAN") == "little"
        && ["x86_64", "aarch64"].contains(&&*target("ARCH"));
    println!("cargo::rerun-if-changed={SOURCES}");
    if has_tracer {
        println!("cargo::rustc-cfg=has_tracer");
        #[cfg(feature = "command")]
        compile_finder();
    }
}

const SOURCES: &str = "src/platform/linux/finder";

#[cfg(feature = "command")]
fn compile_finder() {
    let mut build = cc::Build::new();
    build.opt_level(2).debug(false);
    for (name, value) in constants() {
        build.define(&name, &*value);
    }
    let library = format!(
        "{}/preload.so",
        std::env::var("OUT_DIR").expect("cargo sets it")
    );
    let status = (build.get_compiler().to_command())
        .args([
            "-shared",
            "-s",
            "-fvisibility=hidden",
            "-fno-delete-null-pointer-checks",
            // The library defines functions that the C library's headers would otherwise wrap.
            "-U_FORTIFY_SOURCE",
            "-o",
            &library,
        ])
        .arg(format!("{SOURCES}/preload.c"))
        // Each segment costs every process of a build a mapping and a page fault.
        .args([
            "-Wl,--as-needed,-z,now,-z,norelro,-z,noseparate-code",
            "-ldl",
        ])
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "the C compiler could not build preload.c"
    );
    build
        .file(format!("{SOURCES}/command.c"))
        // It uses only some of the library's headers' functions.
        .flag("-Wno-unused-function")
        .compile("command");
}

/// The macros that give the C code what `shared.rs` says.
#[cfg(feature = "command")]
fn constants() -> Vec<(String, String)> {
    use shared::*;
    macro_rules! named {
        ($($name:ident),*) => { [$((stringify!($name).into(), format!("{:?}", $name))),*] };
    }
    let values = named![
        BUILD_VARIABLE,
        PRIVILEGED_OPTION,
        FIELD_SEPARATOR,
        LONGEST_LINE,
        UNSEEN_MARK,
        NO_FOLDER,
        NOTICE,
        RESOLVE,
        JOIN,
        LOG_ENTRIES,
        LOGGED_STATX,
        LOGGED_TEXT,
        LOG_DEVICES,
        LARGEST_LOGGED,
        IDENTIFY,
        DESCRIPTOR_BITS,
        PROCESS_BITS
    ];
    let fields = (FIELDS.iter().chain(&["count"]).enumerate())
        .map(|(at, name)| (format!("FIELD_{}", name.to_uppercase()), at.to_string()));
    fields.chain(values).collect()
}
