//! The parts of `cargo xtask bench` that call the library in process.

mod check;
mod fill;
mod fingerprint;
mod keyed;
mod measure;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill", store, count, bytes] => fill::fill(store.as_ref(), count.parse()?, bytes.parse()?),
        ["get", folder] => keyed::get(folder.as_ref()),
        ["put", folder] => keyed::put(folder.as_ref()),
        ["threads", folder] => keyed::threads(folder.as_ref()),
        ["check", "lay-out", root, entries] => check::lay_out(root.as_ref(), entries.parse()?),
        ["check", how, root, entries] => check::check(how, root.as_ref(), entries.parse()?),
        ["fingerprint"] => fingerprint::measure(),
        _ => bail!("`cargo xtask bench` runs this program"),
    }
}
