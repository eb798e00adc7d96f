//! The parts of `cargo xtask bench` that call the library in process.

mod fill;
mod fingerprint;
mod measure;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill", store, count, bytes] => fill::fill(store.as_ref(), count.parse()?, bytes.parse()?),
        ["fingerprint"] => fingerprint::measure(),
        _ => bail!("`cargo xtask bench` runs this program"),
    }
}
