//! The shared libraries of a program that is not traced, and the places where one of the same name would be found first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::macho::MachHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::read::macho::{FatArch, LoadCommandVariant, MachHeader, MachOFatFile32};
use object::{Endianness, FileKind, Object, elf};

use crate::disk::native_path;
use crate::process::Environment;

/// Every path that the system may try when it loads the program at `path`, whose content is `bytes`. `None` if that is not known.
pub(super) fn places(
    path: &Path,
    bytes: &[u8],
    environment: &Environment,
) -> Option<BTreeSet<PathBuf>> {
    match FileKind::parse(bytes).ok()? {
        FileKind::Elf64 => ask_loader(path, loader::<elf::FileHeader64<Endianness>>(bytes)?),
        FileKind::Elf32 => ask_loader(path, loader::<elf::FileHeader32<Endianness>>(bytes)?),
        _ => {
            let mut search = Search {
                program_folder: path.parent()?,
                environment,
                run_paths: Vec::new(),
                places: BTreeSet::new(),
            };
            search.follow(path, bytes)?;
            Some(search.places)
        }
    }
}

/// A static program has none.
fn loader<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Option<Option<PathBuf>> {
    let header = Header::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let mut segments = header.program_headers(endian, bytes).ok()?.iter();
    Some(
        segments
            .find_map(|segment| segment.interpreter(endian, bytes).ok()?)
            .map(native_path),
    )
}

/// Both glibc's loader and musl's list a program's libraries without running it. glibc's also prints each place that it tries.
fn ask_loader(program: &Path, loader: Option<PathBuf>) -> Option<BTreeSet<PathBuf>> {
    let Some(loader) = loader else {
        return Some(BTreeSet::new());
    };
    let mut command = Command::new(&loader);
    command
        .arg("--list")
        .arg(program)
        .env("LD_DEBUG", "libs")
        .env_remove("LD_DEBUG_OUTPUT");
    let answer = command.stdin(Stdio::null()).output().ok()?;
    let [found, tried] = [&answer.stdout, &answer.stderr].map(|text| str::from_utf8(text).ok());
    // A line is `NAME => PATH (ADDRESS)` or `PATH (ADDRESS)`.
    let found = found?
        .lines()
        .filter_map(|line| line.trim().rsplit_once(" (")?.0.rsplit(" => ").next());
    let tried = tried?
        .lines()
        .filter_map(|line| Some(line.split_once("trying file=")?.1));
    let paths = found
        .filter(|path| path.contains('/'))
        .chain(tried)
        .map(PathBuf::from);
    answer
        .status
        .success()
        .then(|| paths.chain([loader]).collect())
}

/// The loaders of Windows and macOS cannot be asked, so their search is repeated here.
struct Search<'a> {
    program_folder: &'a Path,
    environment: &'a Environment,
    /// The folders that `@rpath` stands for.
    run_paths: Vec<PathBuf>,
    places: BTreeSet<PathBuf>,
}

impl Search<'_> {
    /// Adds the places of each library that the file at `path` needs, and so on for those libraries.
    fn follow(&mut self, path: &Path, bytes: &[u8]) -> Option<()> {
        let libraries = match FileKind::parse(bytes).ok()? {
            FileKind::Pe32 | FileKind::Pe64 => self.of_windows(bytes)?,
            FileKind::MachO64 => self.of_macos(path.parent()?, bytes)?,
            FileKind::MachOFat32 => {
                let all = MachOFatFile32::parse(bytes).ok()?;
                return all
                    .arches()
                    .iter()
                    .try_for_each(|one| self.follow(path, one.data(bytes).ok()?));
            }
            _ => return None,
        };
        for places in libraries {
            let found = places.iter().position(|place| place.is_file());
            let is_new = found.is_some_and(|at| !self.places.contains(&places[at]));
            self.places.extend(
                places
                    .iter()
                    .take(found.map_or(usize::MAX, |at| at + 1))
                    .cloned(),
            );
            // Windows's own libraries change together, and need hundreds of others.
            let system = self.environment.get("SYSTEMROOT");
            if let Some(library) = found.map(|at| &places[at])
                && is_new
                && system.is_none_or(|system| !library.starts_with(system))
            {
                self.follow(library, &std::fs::read(library).ok()?)?;
            }
        }
        Some(())
    }

    /// The places of each library, in the order in which they are tried.
    fn of_windows(&self, bytes: &[u8]) -> Option<Vec<Vec<PathBuf>>> {
        let imports = object::File::parse(bytes).ok()?.imports().ok()?;
        let names = BTreeSet::from_iter(imports.iter().map(|import| native_path(import.library())));
        let system = self
            .environment
            .get("SYSTEMROOT")
            .map(|system| Path::new(system).join("System32"));
        let folders = [self.program_folder.into()].into_iter().chain(system);
        let folders = Vec::from_iter(folders.chain(self.environment.search_path()));
        let places = |name: &PathBuf| folders.iter().map(|folder| folder.join(name)).collect();
        Some(names.iter().map(places).collect())
    }

    /// As [`Self::of_windows`], for a file in `folder`.
    fn of_macos(&mut self, folder: &Path, bytes: &[u8]) -> Option<Vec<Vec<PathBuf>>> {
        let header = MachHeader64::<Endianness>::parse(bytes, 0).ok()?;
        let (endian, mut names) = (header.endian().ok()?, Vec::new());
        let resolve = |name: PathBuf| {
            let starts = [
                ("@loader_path", folder),
                ("@executable_path", self.program_folder),
            ];
            let mut resolved = starts
                .iter()
                .filter_map(|(start, folder)| Some(folder.join(name.strip_prefix(start).ok()?)));
            resolved.next().unwrap_or_else(|| name.clone())
        };
        let mut commands = header.load_commands(endian, bytes, 0).ok()?;
        while let Some(command) = commands.next().ok()? {
            let (list, name) = match command.variant().ok()? {
                LoadCommandVariant::Dylib(library) => (&mut names, library.dylib.name),
                LoadCommandVariant::Rpath(run_path) => (&mut self.run_paths, run_path.path),
                _ => continue,
            };
            list.push(resolve(native_path(command.string(endian, name).ok()?)));
        }
        let first = self.environment.get("DYLD_LIBRARY_PATH");
        let places = |name: &PathBuf| {
            let overriding = first.into_iter().flat_map(std::env::split_paths);
            let mut places = Vec::from_iter(
                overriding.filter_map(|folder| Some(folder.join(name.file_name()?))),
            );
            match name.strip_prefix("@rpath") {
                Ok(rest) => places.extend(self.run_paths.iter().map(|folder| folder.join(rest))),
                Err(_) => places.push(name.clone()),
            }
            places
        };
        Some(names.iter().map(places).collect())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_libraries_of_programs_for_windows_and_macos_are_followed() {
        let windows = (
            "x86_64-windows-msvc",
            "lld-link /noentry /dll /export:two two.o /out:bin/two.dll
            lld-link /noentry /dll /export:one one.o bin/two.lib /out:bin/one.dll
            lld-link /entry:main /subsystem:console main.o bin/one.lib /out:bin/program",
            ["bin/one.dll", "bin/two.dll"],
        );
        let macos = ("x86_64-apple-macos11", "link='ld.lld -flavor darwin -arch x86_64 -platform_version macos 11 11 -undefined dynamic_lookup'
            $link -dylib two.o -install_name @loader_path/two.dylib -o lib/two.dylib
            $link -dylib one.o lib/two.dylib -install_name @rpath/one.dylib -o lib/one.dylib
            $link main.o lib/one.dylib -rpath @executable_path/../lib -o bin/program", ["bin/../lib/one.dylib", "bin/../lib/two.dylib"]);
        for (target, link, expected) in [windows, macos] {
            let folder = tempfile::tempdir().unwrap();
            let script = format!(
                "mkdir bin lib; compile() {{ echo \"$2\" | clang -target {target} -c -xc - -o $1.o; }}
                compile two 'int two(void) {{ return 2; }}'
                compile one 'int two(void); int one(void) {{ return two(); }}'
                compile main 'int one(void); int main(void) {{ return one(); }}'
                {link}"
            );
            let built = Command::new("sh")
                .args(["-ec", &script])
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(built.status.success(), "{built:?}");
            let program = folder.path().join("bin/program");
            let found = places(
                &program,
                &std::fs::read(&program).unwrap(),
                &Environment::of_this_process(),
            );
            assert_eq!(
                found,
                Some(expected.map(|name| folder.path().join(name)).into()),
                "{target}"
            );
        }
    }
}
