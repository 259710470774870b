//! Uploads whose data no command ever used.

use crate::grow;
use crate::stacks::{ByStack, Share};
use clprof_format::read::{Command, Event};
use clprof_format::schema::CommandType;
use std::ops::Range;

/// Some writes from the host.
#[derive(Clone, Debug, Default)]
pub struct Uploads {
    pub count: u64,
    pub bytes: u64,
    pub total_ns: u64,
    pub by_stack: ByStack,
}

impl Uploads {
    pub fn add(&mut self, more: &Self) {
        self.by_stack.merge(&more.by_stack);
        grow(&mut self.count, more.count);
        grow(&mut self.bytes, more.bytes);
        grow(&mut self.total_ns, more.total_ns);
    }
}

/// Follows the commands on one memory object. Any command but a write is taken to use all of it.
#[derive(Default)]
pub struct UploadWatch {
    /// Uploads that a later one replaced before any use.
    overwritten: Uploads,
    /// The uploads since the latest use, apart from `latest`.
    waiting: Uploads,
    /// The latest upload since that use, with the bytes that it wrote if they are one range.
    latest: Option<(Uploads, Option<Range<u64>>)>,
    highest_id: u64,
    /// Set if commands ended in another order than they were enqueued in, so that it is unknown
    /// which came first.
    reordered: bool,
}

impl UploadWatch {
    /// The offset of a command that went through a view says nothing about the object's own bytes.
    #[inline]
    pub fn add(&mut self, event: &Event, command: &Command, through_view: bool) {
        use CommandType::{WriteBuffer, WriteBufferRect, WriteImage};
        self.reordered |= command.id < self.highest_id;
        self.highest_id = self.highest_id.max(command.id);
        if matches!(command.r#type, WriteBuffer | WriteBufferRect | WriteImage) {
            self.written(event, command, through_view);
        } else if self.latest.is_some() {
            (self.waiting, self.latest) = Default::default();
        }
    }

    fn written(&mut self, event: &Event, command: &Command, through_view: bool) {
        let bytes = command.bytes.unwrap_or(0);
        let range = (command.memory().next().map(|used| used.offset))
            .filter(|_| command.r#type == CommandType::WriteBuffer && !through_view)
            .map(|start| start..start.saturating_add(bytes));
        let mut upload =
            Uploads { count: 1, bytes, total_ns: event.duration_ns, by_stack: ByStack::default() };
        upload.by_stack.add(command.stack(), Share { bytes, ..Share::of_time(event.duration_ns) });
        if let Some((earlier, covered)) = self.latest.replace((upload, range.clone())) {
            let replaced = range
                .zip(covered)
                .is_some_and(|(new, old)| new.start <= old.start && old.end <= new.end);
            if replaced { &mut self.overwritten } else { &mut self.waiting }.add(&earlier);
        }
    }

    /// The uploads that were of no use, if no further command comes.
    pub fn unused(&self) -> Uploads {
        let mut unused = Uploads::default();
        if !self.reordered {
            let latest = self.latest.as_ref().map(|latest| &latest.0);
            [&self.overwritten, &self.waiting]
                .into_iter()
                .chain(latest)
                .for_each(|part| unused.add(part));
        }
        unused
    }
}
