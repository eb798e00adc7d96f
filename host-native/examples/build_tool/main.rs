//! A build tool for a small language: it transpiles each module to C, compiles and links them, and runs the program.
//!
//! ```sh
//! cargo run -p autocache-lib --example build_tool -- host-native/examples/build_tool/sample
//! ```
//!
//! Change a function's body and only its module is built again. Change its parameters, and the modules that import it are too.

mod language;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use autocache::{
    AieBridge, ArtifactType, AutoManCache, Built, CTranspilationCache, CompilationTarget,
    ContentHash,
};
use autocache::{Fingerprint, InterfaceHash, InterfaceHashes, ToolIdentity, TranspilationLang};

use language::Module;

struct Program(BTreeMap<String, Module>);

impl Program {
    /// Reads `main.calc` and all that it imports.
    fn load(folder: &Path) -> Result<Self> {
        let (mut modules, mut wanted) = (BTreeMap::new(), vec!["main".to_owned()]);
        while let Some(name) = wanted.pop() {
            let path = folder.join(format!("{name}.calc"));
            let module = Module::parse(
                &name,
                fs::read_to_string(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?,
            )?;
            let imports = module.imports.clone();
            modules.insert(name, module);
            wanted.extend(
                imports
                    .into_iter()
                    .filter(|import| !modules.contains_key(import)),
            );
        }
        Ok(Self(modules))
    }
}

impl InterfaceHashes for Program {
    fn imports(&self, module: &str) -> Vec<String> {
        self.0[module].imports.clone()
    }

    fn interface_hash(&self, module: &str) -> Option<InterfaceHash> {
        self.0.get(module).map(Module::interface_hash)
    }
}

fn report<T>(file: &str, built: Built<T>) -> T {
    let reasons: Vec<String> = built.reasons.iter().map(ToString::to_string).collect();
    println!(
        "{file}: {}",
        if built.hit {
            "reused".into()
        } else {
            format!("built: {}", reasons.join("; "))
        }
    );
    built.value
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

fn main() -> Result<()> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .context("usage: build_tool FOLDER")?,
    )
    .canonicalize()?;
    let (program, build) = (Program::load(&folder)?, folder.join("build"));
    fs::create_dir_all(&build)?;
    let project =
        AutoManCache::in_home_dir(folder.file_name().unwrap_or_default().to_string_lossy())?;

    let transpiler = ToolIdentity::of_program("build_tool", std::env::current_exe()?)?;
    let to_c = CompilationTarget::transpilation(TranspilationLang::C, transpiler);
    let transpiled = CTranspilationCache::from(project.clone());
    for (name, module) in &program.0 {
        let fingerprint = AieBridge::fingerprint_module(
            &program,
            name,
            ContentHash::of_source(&module.source),
            &to_c,
        )?;
        let source = report(
            &format!("{name}.c"),
            transpiled.get_or_transpile(name, &fingerprint, || module.transpile(&program.0))?,
        );
        fs::write(build.join(format!("{name}.c")), source.c)?;
        source.header.map_or(Ok(()), |header| {
            fs::write(build.join(format!("{name}.h")), header)
        })?;
    }

    let cc = |arguments: &[&str]| run(Command::new("cc").args(arguments).current_dir(&build));
    let machine = String::from_utf8(cc(&["-dumpmachine"])?)?;
    let to_object =
        CompilationTarget::new(machine.trim(), ToolIdentity::new("cc", cc(&["--version"])?))
            .with_opt_level(2);
    let mut objects = Vec::new();
    for name in program.0.keys() {
        let (c, object) = (format!("{name}.c"), format!("{name}.o"));
        // The preprocessed text holds every header, the system's too, so an object needs no dependencies.
        let fingerprint = Fingerprint::compute(cc(&["-O2", "-E", "-P", &c])?, &to_object, &[]);
        let compile = || cc(&["-O2", "-c", &c]).and_then(|_| Ok(fs::read(build.join(&object))?));
        let bytes = report(
            &object,
            project.get_or_build(name, &ArtifactType::CompiledObject, &fingerprint, compile)?,
        );
        fs::write(build.join(&object), bytes)?;
        objects.push(object);
    }
    run(Command::new("cc")
        .args(objects)
        .args(["-o", "program"])
        .current_dir(&build))?;
    print!(
        "result: {}",
        String::from_utf8(run(&mut Command::new(build.join("program")))?)?
    );
    Ok(())
}
