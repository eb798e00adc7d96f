//! `autocache cc`: caches one compile by gcc or clang.

mod compiler;
mod front_end;
mod miss;
mod request;
mod searches;
mod untraced;

pub use compiler::is_compiler_name;
pub use front_end::cc;
