//! A guest's machine code, and the check of its imports that spares compiling one that could not start.

use wasmtime::component::Component;
use wasmtime::wasmparser::{Parser, Payload};
use wasmtime::{Engine, Module, ensure};

use super::{preview1, preview2};

pub(crate) enum Program {
    Module(Module),
    Component(Component),
}

impl Program {
    pub fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self> {
        match Parser::is_component(wasm) {
            true => Component::from_binary(engine, wasm).map(Self::Component),
            false => Module::from_binary(engine, wasm).map(Self::Module),
        }
    }
}

/// Fails if the guest imports what the sandbox lacks, or is a module with shared memory or no entry point.
///
/// The sections that declare imports come first, and are a valid program by themselves. That one has no code to compile.
pub(crate) fn check_interface(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<()> {
    let (mut end, mut payloads) = (0, Parser::new(0).parse_all(wasm).peekable());
    while let Some(Ok(payload)) = payloads.next_if(|next| next.as_ref().is_ok_and(is_declaration)) {
        end = match payload {
            Payload::Version { range, .. } => range.end,
            section => section.as_section().map_or(end, |(_, range)| range.end),
        };
    }
    match Program::compile(engine, if end == 0 { wasm } else { &wasm[..end] })? {
        Program::Component(component) => preview2::link(&component).map(drop),
        Program::Module(module) => {
            preview1::link(&module)?;
            let mut has_start = false;
            for payload in payloads {
                match payload? {
                    Payload::MemorySection(memories) => ensure!(
                        !memories.into_iter().flatten().any(|memory| memory.shared),
                        "it has shared memory, and the sandbox runs no threads"
                    ),
                    Payload::ExportSection(exports) => {
                        let mut exports = exports.into_iter().flatten();
                        has_start = exports.any(|export| export.name == preview1::START);
                        break;
                    }
                    _ => {}
                }
            }
            ensure!(has_start, preview1::NO_START);
            Ok(())
        }
    }
}

fn is_declaration(payload: &Payload) -> bool {
    matches!(
        payload,
        Payload::Version { .. }
            | Payload::CustomSection(_)
            | Payload::TypeSection(_)
            | Payload::ImportSection(_)
            | Payload::CoreTypeSection(_)
            | Payload::ComponentTypeSection(_)
            | Payload::ComponentImportSection(_)
            | Payload::ComponentAliasSection(_)
    )
}
