//! The `plugin` world.

pub(super) use self::bindings::autocache::cache::parts as wit;
use super::Host;

mod bindings {
    include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
}

impl wit::Host for Host {
    fn key(&mut self, fields: Vec<Vec<u8>>) -> wasmtime::Result<Vec<u8>> {
        Ok(autocache_core::front::plugin::part_name(&fields).to_vec())
    }

    fn get(&mut self, key: Vec<u8>) -> wasmtime::Result<Option<Vec<u8>>> {
        let mut system = self.system.lock();
        if let Some(value) = system.parts.get(&key) {
            return Ok(Some(value.clone()));
        }
        Ok((system.find_part)(&key).inspect(|_| {
            system.reused_parts.insert(key);
        }))
    }

    fn put(&mut self, key: Vec<u8>, value: Vec<u8>) -> wasmtime::Result<()> {
        let mut system = self.system.lock();
        system.tree.budget.spend_entry(&key)?;
        system.tree.budget.spend_output(value.len() as u64)?;
        system.parts.insert(key, value);
        Ok(())
    }
}
