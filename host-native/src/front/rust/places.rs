//! Finds the project that a Rust step belongs to, and its anchors.

use autocache_core::base::Path;
use autocache_core::front::rust::{Anchor, Anchors, Work, target_folder, toolchain_folder};

use crate::disk::{core_path, native_path, without_links};
use crate::error::Result;
use crate::platform;
use crate::process::Environment;
use crate::settings::{self, Flags, Settings, find_root};

pub(super) fn exists(path: &Path) -> bool {
    native_path(path.as_bytes()).symlink_metadata().is_ok()
}

/// `program` is the name that the step was called by.
pub(super) fn find(
    work: &Work,
    program: &std::ffi::OsStr,
    environment: &Environment,
) -> Result<(Settings, Anchors)> {
    let variable = |name: &str| {
        let value = environment.get(name).filter(|value| !value.is_empty());
        value.map(|value| core_path(value.as_ref()))
    };
    let home_of = |name, usual| {
        variable(name)
            .or_else(|| Some(variable("HOME")?.join(usual)))
            .map(|home| home.tidy())
    };
    let (output, triple, rustc) = match work {
        Work::Crate(arguments) => (
            arguments.output_folder().map(Path::new),
            Path::new(arguments.triple()),
            Some(program),
        ),
        Work::BuildScript(output) => (
            Some(output.clone()),
            variable("TARGET").unwrap_or_default(),
            environment.get("RUSTC"),
        ),
    };
    let target = output
        .filter(Path::is_absolute)
        .and_then(|output| target_folder(&output, triple.as_bytes(), exists));
    let toolchain = rustc.and_then(|name| {
        let found = environment.find_programs(name.as_ref()).next()?;
        toolchain_folder(
            &core_path(&found),
            home_of("RUSTUP_HOME", ".rustup"),
            exists,
        )
    });
    let cargo_home = home_of("CARGO_HOME", ".cargo");
    let real_cargo_home = cargo_home.as_ref().map(without_links);
    let is_downloaded = |path: &Path| {
        real_cargo_home
            .as_ref()
            .is_some_and(|home| path.is_within(home))
    };

    let folder = core_path(&platform::current_folder().unwrap_or_default());
    let start = start_of_search(
        &folder,
        is_downloaded(&folder),
        target.as_ref(),
        variable("PWD"),
    );
    let start = start.map(|start| native_path(without_links(&start).as_bytes()));
    let settings = Settings::load_from(Flags::default(), start.as_deref())?;
    let root = Some(core_path(&settings.root)).filter(|root| !is_downloaded(root));
    let folders = [
        (Anchor::Root, root),
        (Anchor::Target, target),
        (Anchor::CargoHome, cargo_home),
        (Anchor::Toolchain, toolchain),
    ];
    let folders = folders
        .into_iter()
        .filter_map(|(anchor, folder)| Some((anchor, folder?)));
    Ok((settings, Anchors::new(folders, without_links)))
}

/// Where the search for the root starts, if not in the current `folder`. cargo builds a dependency in the dependency's own folder.
fn start_of_search(
    folder: &Path,
    is_downloaded: bool,
    target: Option<&Path>,
    shell: Option<Path>,
) -> Option<Path> {
    let of_build = settings::build().map(|build| &build.root);
    let target_in_build =
        target.filter(|target| of_build.is_none_or(|root| target.is_within(root)));
    let is_outside =
        of_build.is_some_and(|root| !folder.is_within(root) && target_in_build.is_some());
    let has_root = |path: &&Path| find_root(&native_path(path.as_bytes())).is_some();
    let start = || {
        (target_in_build.filter(has_root).or(of_build).cloned()).or(shell.filter(Path::is_absolute))
    };
    (is_downloaded || is_outside).then(start).flatten()
}
