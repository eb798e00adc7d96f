//! `digest`.

use autocache::internal::{Flags, Settings, digest_path};
use serde_json::json;

use super::{Result, Status};
use crate::arguments::Digest;
use crate::output::{self, plain};
use crate::progress::with_progress;

pub fn digest(arguments: &Digest) -> Result {
    let settings = Settings::load(Flags::default())?;
    // The store only holds fences here, so the command works without it.
    let store = (settings.enabled && settings.fences)
        .then(|| settings.open_store().map_err(output::warning).ok())
        .flatten();
    let digests: Vec<_> = with_progress(|progress| {
        let digest = |path| digest_path(path, store.as_ref(), progress);
        let paths = arguments.paths.iter().map(|path| path.as_path());
        paths
            .map(|path| Ok((path.to_string_lossy(), digest(path)?)))
            .collect::<Result<_>>()
    })?;
    arguments.format.print(
        || json!({ "digests": digests.iter().map(|(path, digest)| json!({ "path": path, "digest": digest })).collect::<Vec<_>>() }),
        || digests.iter().map(|(path, digest)| format!("{digest}  {}\n", plain(path))).collect(),
    );
    Ok(Status::Success)
}
