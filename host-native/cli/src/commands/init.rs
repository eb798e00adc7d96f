//! `init`.

use std::fs::File;
use std::io::{ErrorKind, Write};

use autocache::CacheError;
use autocache::internal::{FILE_NAME, Flags, Settings};
use serde_json::json;

use super::{Result, Status};
use crate::arguments::Format;

/// `{project}` is a TOML string.
const SETTINGS: &str = "\
# AutoCache's settings for this project. Commit this file.

# The name under which every checkout's results are listed and pulled, whatever its folder is called.
project = {project}

# Compilers write `.` in place of the checkout's path, in debug information, __FILE__ and panic messages.
# That lets checkouts share compiles. Start a debugger at the top of the checkout, or for Meson in the build folder.
remap_paths = true

# This says that scripts and tools use the checkout's path only as the way to its files. They are then shared
# too, and a hit writes this checkout's path wherever the stored text had another's.
relocatable = true
";

pub fn init(format: &Format) -> Result {
    let settings = Settings::load(Flags::default())?;
    let path = settings.root.join(FILE_NAME);
    // A JSON string is a TOML string too.
    let text = SETTINGS.replace("{project}", &json!(settings.project).to_string());
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| {
        CacheError::Invalid(match error.kind() {
            ErrorKind::AlreadyExists => format!(
                "{} exists, and is left as it is; sharing needs `project`, `remap_paths = true` and `relocatable = true` in it",
                path.display()
            ),
            _ => format!("cannot write {}: {error}", path.display()),
        })
    })?;
    let json = || json!({ "file": path.to_string_lossy(), "project": settings.project });
    format.print(json, || {
        format!(
            "Wrote {}. Commit it, so that every checkout has it.\n",
            path.display()
        )
    });
    Ok(Status::Success)
}
