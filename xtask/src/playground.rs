//! `cargo xtask playground`: builds the static site, and serves it on 127.0.0.1.

use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::browser;
use crate::setup::programs::NODE;

const DEFAULT_PORT: u16 = 8080;

pub fn run(arguments: &[&str]) -> Result<()> {
    let port = port(arguments)?;
    browser::build_programs()?;
    browser::build()?;
    let site = browser::folder().join("playground/dist").canonicalize()?;
    eprintln!("xtask: the site is in {}", site.display());
    let Some(port) = port else { return Ok(()) };

    let mut server = browser::command(&NODE.provide()?)?;
    server
        .args(["node_modules/vite/bin/vite.js", "preview", "playground"])
        .args(["--host", "127.0.0.1", "--strictPort", "--port"])
        .arg(port.to_string());
    serve(server)
}

/// The port to serve on, or none for `--no-serve`.
fn port(mut arguments: &[&str]) -> Result<Option<u16>> {
    let (mut port, mut serves) = (DEFAULT_PORT, true);
    loop {
        arguments = match arguments {
            [] => return Ok(serves.then_some(port)),
            ["--no-serve", rest @ ..] => {
                serves = false;
                rest
            }
            ["--port", number, rest @ ..] => {
                port = number
                    .parse()
                    .with_context(|| format!("`{number}` is not a port"))?;
                rest
            }
            [other, ..] => bail!("expected `--port N` or `--no-serve`, and found `{other}`"),
        };
    }
}

/// The server takes this process's place, so that ending the task frees the port.
#[cfg(unix)]
fn serve(mut server: Command) -> Result<()> {
    Err(std::os::unix::process::CommandExt::exec(&mut server)).context("cannot start node")
}

#[cfg(not(unix))]
fn serve(mut server: Command) -> Result<()> {
    crate::process::Run::run(&mut server)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_choose_a_port_or_none() {
        assert_eq!(port(&[]).unwrap(), Some(DEFAULT_PORT));
        assert_eq!(port(&["--port", "9"]).unwrap(), Some(9));
        assert_eq!(port(&["--no-serve", "--port", "9"]).unwrap(), None);
        for wrong in [&["--port"][..], &["--port", "65536"], &["--serve"]] {
            let error = port(wrong).unwrap_err().to_string();
            assert!(error.contains(wrong[wrong.len() - 1]), "{error}");
        }
    }
}
