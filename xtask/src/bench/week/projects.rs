//! The projects that go through the week, and what each is held to.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::{cargo, typescript};

use crate::bench::rival::Rival;
use crate::bench::table::Target;
use crate::bench::workloads::{self, NOTHING, RUN, Workload};
use crate::bench::{Bench, workspace};
use crate::process::Run;
use crate::setup::programs::{NPM, PYTEST};

pub struct Project {
    pub name: &'static str,
    pub workload: Workload,
    /// The file that is edited.
    pub source: &'static str,
    /// What an edit appends, with `#` for its number.
    pub edit: &'static str,
    /// Installs dependencies, untimed. It gets the pristine copy, a new checkout, and HOME.
    pub install: fn(&Path, &Path, &Path) -> Result<()>,
    /// For the whole week, against the rival.
    pub target: Target,
    /// Whether no build from the third on may be slower than the rival's.
    pub is_never_slower: bool,
    /// Whether every build in `REPEATS` has to hit.
    pub hits_on_repeats: bool,
}

const C: Project = Project {
    name: "",
    workload: NOTHING,
    source: "",
    edit: "int edit_#;\n",
    install: |_, _, _| Ok(()),
    target: Target::AtMost(0.5),
    is_never_slower: false,
    hits_on_repeats: false,
};

pub const LIBFFI: Project = Project {
    name: "libffi",
    workload: workloads::LIBFFI,
    source: "src/prep_cif.c",
    is_never_slower: true,
    ..C
};

/// Every test includes `cJSON.c`, so the edit is to a source that is compiled only once.
pub const CJSON: Project = Project {
    name: "cjson",
    workload: workloads::CJSON,
    source: "test.c",
    ..C
};

pub const XKBCOMMON: Project = Project {
    name: "libxkbcommon",
    workload: workloads::XKBCOMMON,
    source: "src/utils.c",
    target: Target::AtMost(0.75),
    ..C
};

pub const RUST: Project = Project {
    name: "rust",
    workload: workloads::RUST,
    source: "src/main.rs",
    edit: "pub static EDIT_#: u8 = #;\n",
    install: |_, root, home| unpack_crates(root, home),
    target: Target::AtMost(0.4),
    ..C
};

pub const TYPESCRIPT: Project = Project {
    name: "typescript",
    workload: Workload {
        programs: &[NPM],
        lay_out: |_, root| workspace::lay_out(root),
        commands: &[&["npm", "run", "build"]],
        subcommand: RUN,
        product: Some(typescript::PAGE),
        rival: Some(Rival::Turborepo),
        ..NOTHING
    },
    source: "packages/view/src/index.ts",
    edit: "export const EDIT_# = #;\n",
    install: |pristine, root, _| {
        let modules = pristine.join("node_modules");
        Command::new("cp").arg("-RP").arg(modules).arg(root).run()
    },
    target: Target::None,
    hits_on_repeats: true,
    ..C
};

pub const PYTHON: Project = Project {
    name: "pytest",
    workload: Workload {
        programs: &[PYTEST],
        lay_out: write_python_suite,
        commands: &[&["pytest"]],
        subcommand: RUN,
        ..NOTHING
    },
    source: "shop/part0.py",
    edit: "EDIT_# = #\n",
    target: Target::None,
    hits_on_repeats: true,
    ..C
};

/// Gives `home` a cargo folder with its own copy of the crates' sources, as another machine would have. The downloads are shared.
fn unpack_crates(root: &Path, home: &Path) -> Result<()> {
    let theirs = home.join(".cargo");
    if theirs.exists() {
        return Ok(());
    }
    let ours = (env::var_os("CARGO_HOME").map(Into::into))
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("there is no home folder")?;
    fs::create_dir_all(theirs.join("registry"))?;
    for name in ["config.toml", "registry/index", "registry/cache"] {
        if ours.join(name).exists() {
            let ends = [ours.join(name), theirs.join(name)];
            Command::new("ln").arg("-s").args(ends).run()?;
        }
    }
    cargo::command(&["fetch", "--quiet", "--offline", "--target=host-tuple"])
        .current_dir(root)
        .env("CARGO_HOME", theirs)
        .run()
}

const PYTHON_MODULE: &str = "\
import json
from decimal import Decimal


def order(count):
    return json.dumps([{'price': f'{item}.25'} for item in range(count)])


def total(text):
    return sum(Decimal(item['price']) for item in json.loads(text))
";

const PYTHON_TEST: &str = "\
import pytest
from shop.part# import order, total


@pytest.mark.parametrize('count', range(0, 4000, 100))
def test_total(count):
    assert total(order(count)) * 4 == 2 * count * (count - 1) + count
";

/// Twenty modules with forty tests each.
fn write_python_suite(_: &Bench, root: &Path) -> Result<()> {
    for folder in ["shop", "tests"] {
        fs::create_dir(root.join(folder))?;
        fs::write(root.join(folder).join("__init__.py"), "")?;
    }
    fs::write(root.join("pytest.ini"), "[pytest]\ntestpaths = tests\n")?;
    for number in 0..20 {
        fs::write(root.join(format!("shop/part{number}.py")), PYTHON_MODULE)?;
        let test = PYTHON_TEST.replace('#', &number.to_string());
        fs::write(root.join(format!("tests/test_part{number}.py")), test)?;
    }
    Ok(())
}
