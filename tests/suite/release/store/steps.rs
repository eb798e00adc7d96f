//! The work that a fixture holds. Kept fixtures were made from it, so nothing here may change.

use autocache::{
    BytecodeCache, CSource, CTranspilationCache, CompilationTarget, Dependency, Fingerprint,
    InterfaceHash, ToolIdentity, TranspilationLang,
};

use crate::harness::{Call, Folder, World};

pub const TEXT: &str = "kept since the first release\n";
pub const BYTECODE: &[u8] = b"\0\x01\x02";

/// A script, so that the tool's bytes are the same on every machine.
const GENERATOR: &str = r#"echo >>"$HOME/../runs"
mkdir -p "$1/empty"; cat in.txt in.txt in.txt >"$1/text"; chmod 755 "$1/text"; ln -s text "$1/link"
echo generated; echo warned >&2"#;

pub struct Steps<'w>(pub Folder<'w>);

impl<'w> Steps<'w> {
    pub fn new(world: &'w World) -> Self {
        let app = world.checkout("app");
        app.write("in.txt", TEXT);
        app.write("answer.c", "int answer = 42;\n");
        app.write(
            "copy.wasm",
            wat::parse_str(include_str!("copy.wat")).unwrap(),
        );
        app.write_script("generate", GENERATOR);
        app.sh("chmod 644 in.txt");
        Self(app)
    }

    pub fn autocache(&self, words: &str) -> Call {
        let umask = ["sh", "-c", r#"umask 022; exec "$@""#, "sh"];
        self.0.autocache(words).behind(&umask)
    }

    pub fn plugin(&self, options: &str) -> Call {
        self.autocache(&format!("plugin {options} --out . copy.wasm"))
    }

    /// Its key holds the processor's family.
    pub fn run(&self, out: &str) -> Call {
        self.autocache(&format!(
            "run --strict-env --relocatable --in in.txt --out {out} -- ./generate {out}"
        ))
    }

    /// Two modules through the library. Unless they `may_build`, a miss fails.
    pub fn modules(&self, may_build: bool) -> (CSource, Vec<u8>) {
        let store = self.0.world.store().path("");
        let fingerprint = |language| {
            let target =
                CompilationTarget::transpilation(language, ToolIdentity::new("a2c", "1.0"));
            let import = Dependency::interface("std:io", InterfaceHash::from_bytes([7; 32]));
            Fingerprint::compute(TEXT, &target.with_flags(["-DX"]), &[import])
        };
        let allowed = may_build.then_some(()).ok_or("the module was not a hit");
        let c = CTranspilationCache::new(&store, "app")
            .unwrap()
            .get_or_transpile("math", &fingerprint(TranspilationLang::C), || {
                allowed.map(|()| c_source())
            });
        let bytecode = BytecodeCache::new(&store, "app").unwrap().get_or_compile(
            "math",
            &fingerprint(TranspilationLang::Bytecode),
            || allowed.map(|()| BYTECODE.to_vec()),
        );
        (c.unwrap().value, bytecode.unwrap().value)
    }
}

pub fn c_source() -> CSource {
    CSource::new("int one(void) { return 1; }").with_header("int one(void);")
}
