//! `autocache run` with declared inputs and outputs, and the commands that manage its store.
