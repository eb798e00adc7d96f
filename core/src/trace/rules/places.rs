//! Where the known tools' caches are for one step.

use crate::base::Path;
use crate::base::pattern::matches;
use crate::tools::{CACHES, CacheKind};

/// The folder that holds a cache.
enum Holder {
    Exactly(Path),
    /// Any whose path ends with these names.
    Ending(Path),
}

pub(super) struct Place {
    /// A position in [`CACHES`].
    pub row: usize,
    holder: Holder,
    /// A pattern.
    name: Vec<u8>,
    /// How many of the folders above it the tool makes if they are missing.
    pub parents: usize,
    /// The user named it in a variable, so it may be a folder that holds other files too.
    pub is_chosen: bool,
}

#[derive(Default)]
pub struct Places(pub(super) Vec<Place>);

impl Places {
    /// `variable` gives the absolute path in one of the step's variables. `resolve` takes the links out of an absolute path.
    pub fn new(variable: &dyn Fn(&str) -> Option<Path>, resolve: &dyn Fn(&Path) -> Path) -> Self {
        let place = |row, written: &str| {
            let (start, rest) = written.split_once('/').unwrap_or((written, ""));
            let (names, is_chosen) = (Path::new(rest), rest.is_empty());
            let (top, is_made) = match start {
                "**" => (None, false),
                "" => (Some(Path::new("/")), false),
                "~" => (Some(variable("HOME")?), false),
                "$TMPDIR" => (Some(variable("TMPDIR").unwrap_or(Path::new("/tmp"))), false),
                _ => (Some(variable(&start[1..])?), true),
            };
            let path = match &top {
                Some(top) if is_chosen => resolve(top),
                Some(top) => top.join(&names),
                None => names.clone(),
            };
            let above = path.parent()?;
            Some(Place {
                row,
                holder: match top {
                    Some(_) => Holder::Exactly(resolve(&above)),
                    None => Holder::Ending(above),
                },
                name: path.name().into(),
                parents: (names.parts().count() + usize::from(is_made)).saturating_sub(1)
                    * usize::from(!start.is_empty()),
                is_chosen,
            })
        };
        let rows = CACHES.iter().enumerate();
        let written = rows.flat_map(|(row, cache)| cache.places.iter().map(move |one| (row, one)));
        Self(written.filter_map(|(row, one)| place(row, one)).collect())
    }

    /// The position of the place that is at `name` in the absolute `folder`.
    pub(super) fn find(&self, folder: &Path, name: &[u8]) -> Option<usize> {
        self.0.iter().position(|place| {
            let is_here = match &place.holder {
                Holder::Exactly(holder) => holder == folder,
                Holder::Ending(names) => {
                    let mut own = folder.parts().rev();
                    names.parts().rev().all(|name| own.next() == Some(name))
                }
            };
            is_here && matches(&place.name, name)
        })
    }

    /// The caches that may be in any folder, each with its row and its name.
    pub(super) fn anywhere(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let places = self.0.iter().filter(|place| {
            matches!(&place.holder, Holder::Ending(names) if names.is_empty())
                && CACHES[place.row].kind != CacheKind::Incremental
        });
        places.map(|place| (place.row, &place.name[..]))
    }
}
