//! `autocache cc`: caches one compile by gcc or clang.

mod compiler;
mod edits;
mod farm;
mod front_end;
mod launchers;
mod libraries;
mod miss;
mod remap;
mod request;
mod searches;
mod survey;
mod untraced;

pub(crate) use farm::without_farm;
pub use front_end::cc;
pub(crate) use front_end::prepare_link;
pub(crate) use launchers::skip_launchers;
pub(crate) use request::form_of;
pub(crate) use searches::unusable_scratch;
