//! The records that the layer passes to the writer. Both come from the same build, so this is not a
//! stored format and may change freely.
//!
//! Frequent records are plain words that are copied as they are. All others are [`Note`]s. Times
//! are in ticks of the spool's clock.

use bytemuck::{Pod, Zeroable};
use clprof_api::Function;
use clprof_format::schema::{self, Direction, ObjectType, Placement};
use serde::{Deserialize, Serialize};

pub use clprof_format::schema::{CommandType, ProgramContent, is_spirv};

/// A record of plain words.
pub trait Record: Pod {
    /// The tag that identifies this type of record in a ring.
    const KIND: u8;

    /// The record's words.
    fn words(&self) -> &[u64] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// The record at the start of `words`, and the words after it.
    fn split(words: &[u64]) -> Option<(&Self, &[u64])> {
        let (record, rest) = words.split_at_checked(size_of::<Self>() / 8)?;
        Some((bytemuck::cast_slice(record).first()?, rest))
    }
}

/// A call returned. Every other record that belongs to the call precedes this one in the ring.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    /// When the call began. The time of the record itself is the call's end.
    pub start: u64,
    /// The [`Function::index`].
    pub function: u16,
    /// With `--stacks`, the id of its stack; otherwise 0.
    pub stack: u16,
    /// The call's error code.
    pub status: i32,
}

impl Call {
    /// The word by which a ring shows that its thread is in a call. It is never 0.
    #[inline(always)]
    pub fn shown(function: Function, stack: u16) -> u64 {
        (function.index() as u64 + 1) | u64::from(stack) << u16::BITS
    }

    /// The function and the stack's id in such a word.
    pub fn from_shown(word: u64) -> Option<(Function, u16)> {
        let function = Function::from_index(usize::from(word as u16).checked_sub(1)?)?;
        Some((function, (word >> u16::BITS) as u16))
    }
}

/// Where one of the program's threads was at one moment.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sample {
    /// That moment, in nanoseconds.
    pub time_ns: u64,
    /// How much of the thread's time it stands for.
    pub weight_ns: u64,
    /// The thread's id.
    pub thread: u32,
    /// The id of its stack, or 0.
    pub stack: u32,
    /// 1 if the thread was asleep or blocked.
    pub is_asleep: u64,
}

/// A call waited for a queue, flushed one, or waited for events. The ids of the events follow, as in
/// a [`Command`]'s wait list.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Waited {
    /// When the call began.
    pub call_start: u64,
    /// The queue, or [`ObjectKey::NONE`].
    pub queue: ObjectKey,
}

/// A command was enqueued. Its [`MemoryUse`]s follow, and then the ids of the events that it waits
/// for.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Command {
    /// The command's id, which is also that of its event.
    pub id: u64,
    /// When the enqueue call began. The time of the record itself is the call's end.
    pub call_start: u64,
    /// Its queue's id.
    pub queue: u64,
    /// Its [`CommandType`], as an index.
    pub kind: u8,
    /// Its [`Direction`], as an index plus one; 0 for none.
    pub direction: u8,
    /// Any of the constants of this type.
    pub flags: u16,
    /// With sampling, one command in this many is timed, so this one stands for that many.
    pub weight: u32,
    /// A transfer's size.
    pub bytes: u64,
    /// The id of the kernel or command buffer.
    pub object: u64,
    /// The index of a kernel's name.
    pub name: u64,
    /// The id of a kernel's program.
    pub program: u64,
    /// The launch's number among the launches of kernels with the same name.
    pub dispatch: u64,
    /// The global size.
    pub global: [u64; 3],
    /// The local size, or zeros.
    pub local: [u64; 3],
    /// The global offset.
    pub offset: [u64; 3],
    /// The id of a kernel's variant.
    pub variant: u64,
    /// How many dimensions a launch has.
    pub dimensions: u16,
    /// With `--stacks`, the id of its call's stack; otherwise 0.
    pub stack: u16,
    /// How many [`MemoryUse`]s follow.
    pub memory_uses: u32,
}

/// A memory object that a [`Command`] uses. The fields are those of [`schema::MemoryUse`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MemoryUse {
    /// The object.
    pub object: ObjectKey,
    /// The offset into it, in bytes.
    pub offset: u64,
    /// The index of the kernel's argument; 0 for a copy's source and 1 for its destination; or the
    /// index in the command's list of objects.
    pub position: u64,
}

impl MemoryUse {
    /// The words of a list of uses, as they follow a [`Command`].
    pub fn words(uses: &[Self]) -> &[u64] {
        bytemuck::cast_slice(uses)
    }
}

impl Command {
    /// A [`Done`] will follow.
    pub const TIMED: u16 = 1;
    /// The program received the command's event, so later commands may wait for it.
    pub const SHARED: u16 = 2;
    /// The enqueue call blocked until the command had ended.
    pub const BLOCKING: u16 = 4;
    /// Marks the id of a user event in the wait list.
    pub const USER_EVENT: u64 = 1 << 63;
    /// The program id of a kernel whose creation the layer did not see.
    pub const UNKNOWN_PROGRAM: u64 = u64::MAX;

    /// Splits the words that follow the record into its memory uses and its wait list.
    #[inline]
    pub fn split_lists<'a>(&self, rest: &'a [u64]) -> Option<(&'a [MemoryUse], &'a [u64])> {
        let words = self.memory_uses as usize * (size_of::<MemoryUse>() / 8);
        let (uses, wait_list) = rest.split_at_checked(words)?;
        Some((bytemuck::cast_slice(uses), wait_list))
    }

    /// Whether it has this flag.
    #[inline]
    pub fn is(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// Its type.
    #[inline]
    pub fn kind(&self) -> CommandType {
        CommandType::ALL.get(usize::from(self.kind)).copied().unwrap_or(CommandType::Marker)
    }

    /// Its direction.
    #[inline]
    pub fn direction(&self) -> Option<Direction> {
        Direction::ALL.get(usize::from(self.direction).checked_sub(1)?).copied()
    }
}

/// A command ended.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Done {
    /// The command's id.
    pub id: u64,
    /// When the layer first knew that the command had ended.
    pub seen: u64,
    /// 0, or the error that it ended in.
    pub status: i32,
    /// 0, or the error that the driver gave in place of the stamps.
    pub stamps_error: i32,
    /// The driver's stamps: queued, submitted, started and ended.
    pub stamps: [u64; 4],
}

/// An object's type and id in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ObjectKey(pub u64);

impl ObjectKey {
    /// No object.
    pub const NONE: Self = Self(u64::MAX);

    /// The key of this object.
    #[inline]
    pub fn new(kind: ObjectType, id: u64) -> Self {
        Self((kind as u64) << 56 | id)
    }

    /// The object's type.
    #[inline]
    pub fn kind(self) -> ObjectType {
        ObjectType::ALL.get((self.0 >> 56) as usize).copied().unwrap_or_default()
    }

    /// The object's id.
    #[inline]
    pub fn id(self) -> u64 {
        self.0 & (u64::MAX >> 8)
    }

    /// This, unless it is [`NONE`](Self::NONE).
    #[inline]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl std::fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.kind().name(), self.id())
    }
}

/// The program made an object.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Created {
    /// The object.
    pub key: ObjectKey,
    /// The object that this one keeps alive, such as the buffer of a sub-buffer.
    pub parent: ObjectKey,
    /// Its context.
    pub context: ObjectKey,
    /// The size of memory.
    pub bytes: u64,
    /// The address of SVM or USM, or 0.
    pub address: u64,
    /// The id of the stack that made it, or 0.
    pub stack: u32,
    /// Any of the constants of this type.
    pub flags: u32,
}

impl Created {
    /// The object is a view of its parent's memory, and allocates none.
    pub const VIEW: u32 = 1;
    /// The memory is the program's own, or imported.
    pub const HOST_POINTER: u32 = 2;
    /// It is a user event.
    pub const USER_EVENT: u32 = 4;
    /// The memory lives on the host. Without this or `SHARED`, it lives on a device, or in an
    /// unknown place if it is imported.
    pub const ON_HOST: u32 = 8;
    /// The memory moves between the host and devices as they use it.
    pub const SHARED: u32 = 16;
    /// The object was made on standby, at some time before that of the record.
    pub const EARLIER: u32 = 32;

    /// Where the memory lives, if that is known.
    pub fn placement(&self) -> Option<Placement> {
        if self.flags & Self::ON_HOST != 0 {
            Some(Placement::Host)
        } else if self.flags & Self::SHARED != 0 {
            Some(Placement::Shared)
        } else {
            (self.flags & Self::HOST_POINTER == 0).then_some(Placement::Device)
        }
    }
}

/// The program released or regained an object, or the object was freed.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Changed {
    /// The object.
    pub key: ObjectKey,
    /// One of the constants of this type.
    pub change: u64,
}

impl Changed {
    /// The program released its last reference, but other objects keep the object alive.
    pub const RELEASED: u64 = 0;
    /// The program took a reference to it again.
    pub const REGAINED: u64 = 1;
    /// Nothing refers to it any more.
    pub const FREED: u64 = 2;
}

macro_rules! records {
    ($($record:ident = $kind:literal, $words:literal;)*) => {$(
        impl Record for $record {
            const KIND: u8 = $kind;
        }
        const _: () = assert!(size_of::<$record>() == 8 * $words && align_of::<$record>() == 8);
    )*};
}

records! {
    Call = 1, 2;
    Command = 2, 20;
    Done = 3, 7;
    Created = 4, 6;
    Changed = 5, 2;
    Waited = 6, 2;
    Sample = 7, 4;
}

/// The records that are rare or are made only under an option. They are serialised with postcard.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Note {
    /// This thread owns the ring from here on.
    Thread { tid: u32, name: String },
    /// More arguments for the call that began at `call_start`.
    CallDetails { call_start: u64, details: Vec<(String, Vec<u8>)> },
    /// The filters excluded a call of this function. It is sent only for the first such call.
    PassedOver(Function),
    /// A device got its first queue.
    Device(schema::Device),
    /// A queue was made.
    Queue(schema::Queue),
    /// The kernel name with this index.
    KernelName { index: u64, name: String },
    /// A variant got its id. It comes before the variant's first launch.
    Variant(schema::Variant),
    /// A program was linked from others, or compiled with others as headers.
    ProgramInputs(schema::ProgramInputs),
    /// A build that was given a callback has ended.
    AsyncBuild(schema::AsyncBuild),
    /// A kernel was launched on a device for the first time.
    KernelResources(schema::KernelResources),
    /// An argument of the kernel with this id was set.
    KernelArgument { kernel: u64, index: u32, value: String },
    /// A kernel was made with the arguments of another.
    KernelCloned { from: u64, to: u64 },
    /// A launch of the kernel with this name index was put in a command buffer.
    BufferedLaunch { buffer: u64, name: u64 },
    /// A command buffer was made with the commands of another.
    BufferCloned { from: u64, to: u64 },
    /// A program was made or built. `dump` is the path that its bytes were written to.
    Program { program: u64, content: ProgramContent, bytes: Vec<u8>, dump: Option<Vec<u8>> },
    /// This launch enqueued kernels on the device. Its [`Done`] follows, and ends when they did.
    ChildKernels { command: u64 },
    /// A user event was set.
    UserEvent { event: u64, status: i32 },
    /// With `--names clkp`: this queue was made, with these flags if the program gave any.
    ClkpQueue { queue: u64, properties: Option<u64> },
    /// A mark.
    Mark(String),
    /// A range began; if `nested`, it belongs to this thread.
    RangeBegin { range: u64, name: String, nested: bool },
    /// This range ended, or else the thread's innermost.
    RangeEnd(Option<u64>),
    /// The program named an object.
    Name(schema::ObjectName),
    /// A bad handle is about to be passed on.
    Misuse(schema::Misuse),
    /// A call failed for want of memory.
    FailedAlloc { function: Function, status: i32, bytes: Option<u64> },
    /// This ring is about to use a stack for the first time. It has the keys of its locations, innermost
    /// first, and the frames of those that are new to the ring.
    Stack { stack: u32, locations: Vec<u64>, new_locations: Vec<(u64, schema::Frame)> },
    /// How counters are taken on a device.
    CounterSetup(schema::CounterSetup),
    /// The counters of a dispatch that ended at this time, by its device's clock.
    DispatchCounters { time: i64, fact: schema::DispatchCounters },
    /// The values of a device's counter tracks from this time on, by the device's clock.
    CounterValues { device: u64, time: i64, values: Vec<schema::CounterReading> },
    /// Recording was resumed or paused.
    Recording(bool),
    /// An attachment begins. The records before this one stand for the time on standby.
    Attached { standby_ns: u64, is_busy: bool },
    /// Something that the user should know.
    Notice(String),
}

impl Note {
    /// The tag that identifies a note in a ring.
    pub const KIND: u8 = 0;

    /// The note as words. The decoder ignores the padding.
    pub fn to_words(&self) -> Vec<u64> {
        to_words(self)
    }

    /// The note in these words.
    pub fn from_words(words: &[u64]) -> Option<Self> {
        postcard::from_bytes(bytemuck::cast_slice(words)).ok()
    }
}

/// Serialises a value, and pads it to whole words.
pub(crate) fn to_words(value: &impl Serialize) -> Vec<u64> {
    let mut bytes = postcard::to_stdvec(value).unwrap_or_default();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}
