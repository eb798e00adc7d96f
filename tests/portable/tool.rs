//! The program that the portable tests cache. Each argument is an order, with `|` between its words.

use std::io::Write;
use std::path::Path;
use std::{env, fs};

use autocache::{
    ArtifactType, AutoManCache, CompilationTarget, Fingerprint, Generated, Inputs, ToolIdentity,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    for order in env::args().skip(1) {
        match order.split('|').collect::<Vec<_>>()[..] {
            ["generate", source] => return generate(source),
            ["copy", from, to] => write(to, fs::read(from)?)?,
            ["say", line] => println!("{line}"),
            ["folder", to] => write(to, env::current_dir()?.display().to_string())?,
            ["wide-folder", to] => {
                let folder = env::current_dir()?.display().to_string();
                write(
                    to,
                    Vec::from_iter(folder.encode_utf16().flat_map(u16::to_le_bytes)),
                )?;
            }
            ["pause"] => std::thread::sleep(std::time::Duration::from_millis(500)),
            ["wait"] => return Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?),
            _ => return Err(format!("no such order: {order}").into()),
        }
    }
    count_run()
}

fn write(path: &str, bytes: impl AsRef<[u8]>) -> Result {
    fs::create_dir_all(Path::new(path).with_file_name(""))?;
    Ok(fs::write(path, bytes)?)
}

fn count_run() -> Result {
    Ok(fs::File::options()
        .append(true)
        .create(true)
        .open("../runs")?
        .write_all(b".")?)
}

/// Prints `source` in capitals, through the library.
fn generate(source: &str) -> Result {
    let target = CompilationTarget::new("text", ToolIdentity::new("shout", "1"));
    let fingerprint = Fingerprint::compute(source, &target, &[]);
    let shout = |inputs: &Inputs| -> Result<Generated> {
        count_run()?;
        Ok(Generated::default().with_file("loud", inputs.read(source)?.to_ascii_uppercase()))
    };
    let (cache, kind) = (
        AutoManCache::in_home_dir("app")?,
        ArtifactType::named("text"),
    );
    let built = cache.get_or_generate(source, &kind, &fingerprint, env::current_dir()?, shout)?;
    Ok(std::io::stdout().write_all(&built.value.files["loud"])?)
}
