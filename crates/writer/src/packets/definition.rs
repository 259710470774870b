//! Definitions are events that other events rely on, such as a queue's name or a program's source.
//! In a trimmed trace they must be kept as long as those events are. They cannot be kept for ever,
//! because a program may make millions of objects.

use super::{LASTING, Packets};
use crate::chunks::Keep;
use std::cell::RefCell;
use std::rc::Rc;

/// A handle that keeps its events in the trace. Once it is dropped, they may be trimmed together
/// with the events that were written before that moment.
pub struct Definition {
    id: u64,
    retired: Rc<RefCell<Vec<u64>>>,
    /// Other definitions that stay as long as this one, such as those of a linked program's inputs.
    pub needs: RefCell<Vec<Rc<Definition>>>,
}

impl Drop for Definition {
    fn drop(&mut self) {
        self.retired.borrow_mut().push(self.id);
    }
}

impl Packets {
    /// A new definition, unless the sink keeps everything anyway.
    pub fn new_definition(&mut self) -> Option<Rc<Definition>> {
        self.layout.sorts_chunks.then(|| {
            self.last_definition += 1;
            let (id, retired) = (self.last_definition, self.retired.clone());
            Rc::new(Definition { id, retired, needs: RefCell::default() })
        })
    }

    /// Makes the lasting events that `write` writes part of `definition`.
    pub fn define(&mut self, definition: &Definition, write: impl FnOnce(&mut Self)) {
        self.flush_lasting();
        // Starting a new generation before and after makes the tracks be described again. The
        // definition then depends on no other chunk, and no later chunk depends on it.
        self.streams[LASTING].generation += 1;
        write(self);
        self.defined_bytes += self.streams[LASTING].bytes.len();
        self.flush_stream(LASTING, Keep::Definition { tag: self.tag, id: definition.id });
        self.streams[LASTING].generation += 1;
    }
}
