//! Gives a result that was just built here its provenance.

use autocache_core::record::{Provenance, Source};

use super::handle::Engine;
use crate::remote::{find_leak, pass_outward};
use crate::store::NewEntry;
use autocache_core::remote::is_shareable;

impl Engine {
    /// The search for credentials happens now, with or without a remote, since a later `push` may lack the step's variables.
    ///
    /// `inherited` comes from the steps inside this one, and `variables` are those that only the step had.
    pub(super) fn note_provenance(
        &self,
        NewEntry { record, blobs }: &mut NewEntry,
        inherited: Provenance,
        variables: &[(String, String)],
    ) {
        let mut provenance = Provenance::default();
        if is_shareable(record) {
            let mut credentials = self.credentials().clone();
            credentials.add_arguments(record);
            for (name, value) in variables {
                credentials.add_variable(name.as_bytes(), value.as_bytes());
            }
            match find_leak(&credentials, self.store.blobs(), record, blobs) {
                Ok(leak) => provenance.leak = leak,
                // A result that could not be searched is never uploaded.
                Err(_) => provenance = Provenance::downloaded(Source::Unknown),
            }
        }
        provenance.inherit(inherited);
        record.provenance = Some(provenance);
        pass_outward(&self.store, record);
    }
}
