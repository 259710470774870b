//! The fields of a command, declared once.
//!
//! The table at the end of this file gives [`Command`] its fields, and with them the names of their
//! arguments, their encoder and decoder, the key of the writer's templates, and the columns of
//! `clprof export`. The writer names every field when it makes a `Command`, so a new row does not
//! compile until it has been given a value.

use super::arguments::Value;
use super::codec::{self, Cell, Codec, Encoder};
use super::{Class, CommandType, Direction, Ids, Names, ProgramId, State};

/// A row is `field: Type as Codec { Argument = "name" => "column", ... }`, where the column is
/// optional. The writer copies the `repeating` fields from an earlier event if all of them are the
/// same, and encodes the `varying` ones each time. Either is right for any field: the choice only
/// affects speed.
macro_rules! command_fields {
    (repeating { $($repeating:tt)* } varying { $($varying:tt)* } other_arguments $others:tt) => {
        command_fields!(@declare $others $($repeating)* $($varying)*);
        command_fields!(@varying $($varying)*);

        impl<'a> Command<'a> {
            /// Encodes the fields that later commands tend to repeat.
            #[inline(always)]
            pub fn encode_repeating(&self, to: &mut impl Encoder) {
                command_fields!(@encode self, to, $($repeating)*);
            }

            /// Encodes the fields that tend to differ from one command to the next.
            #[inline(always)]
            pub fn encode_varying(&self, to: &mut impl Encoder) {
                command_fields!(@encode self, to, $($varying)*);
            }
        }
    };

    (@varying $($(#[$doc:meta])* $field:ident: $type:ty as $codec:ident {
        $($argument:ident = $name:literal $(=> $column:literal)?),+
    })*) => {
        impl<'a> Command<'a> {
            /// Whether any of the varying fields has a value.
            pub(crate) fn has_varying(&self) -> bool {
                $(self.$field != <codec::$codec as Codec<'a, $type>>::ABSENT)||*
            }

            #[inline(always)]
            pub(crate) fn clear_varying(&mut self) {
                $(self.$field = codec::$codec::ABSENT;)*
            }

            /// As [`decode`](Self::decode), for the varying fields alone.
            #[inline(always)]
            pub(crate) fn decode_varying(&mut self, argument: Argument, value: Value<'a>) -> bool {
                matches!(argument, $($(Argument::$argument)|+)|*) && self.decode(argument, value)
            }
        }
    };

    (@encode $command:ident, $to:ident, $($(#[$doc:meta])* $field:ident: $type:ty as $codec:ident {
        $($argument:ident = $name:literal $(=> $column:literal)?),+
    })*) => {
        $(codec::$codec::encode(&$command.$field, &[$(Argument::$argument),+], $to);)*
    };

    (@declare { $($other:tt)* } $($(#[$doc:meta])* $field:ident: $type:ty as $codec:ident {
        $($argument:ident = $name:literal $(=> $column:literal)?),+
    })*) => {
        clprof_api::named! {
            /// An argument of calls, commands, programs and ranges: the events that are not facts.
            Argument { $($($argument = $name,)+)* $($other)* }
        }

        /// A command on a queue.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Command<'a> {
            /// Its id, from 1 in each process; 0 if the trace gives none.
            pub id: u64,
            /// Its device's id in the process.
            pub device: u64,
            /// Its queue's id in the process.
            pub queue: u64,
            /// What it does.
            pub r#type: CommandType,
            /// The class of its type.
            pub class: Class,
            /// What became of it.
            pub state: State,
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for Command<'_> {
            #[inline]
            fn default() -> Self {
                Self {
                    id: 0,
                    device: 0,
                    queue: 0,
                    r#type: CommandType::default(),
                    class: Class::default(),
                    state: State::default(),
                    $($field: codec::$codec::ABSENT,)*
                }
            }
        }

        impl<'a> Command<'a> {
            /// The columns of the fields, in the order of [`cells`](Self::cells).
            pub const COLUMNS: &'static [&'static str] = &[$($($($column,)?)+)*];

            /// Gives the value of each of [`COLUMNS`](Self::COLUMNS) to `take`.
            pub fn cells(&self, mut take: impl FnMut(Cell<'a>)) {
                $({
                    let has_column = [$(!<[&str]>::is_empty(&[$($column)?])),+];
                    for part in (0..has_column.len()).filter(|&part| has_column[part]) {
                        take(codec::$codec::cell(&self.$field, part));
                    }
                })*
            }

            /// Takes an argument into its field, and says whether it has one.
            #[inline(always)]
            pub(crate) fn decode(&mut self, argument: Argument, value: Value<'a>) -> bool {
                match argument {
                    $($(Argument::$argument)|+ => {
                        let part = argument as usize - [$(Argument::$argument),+][0] as usize;
                        codec::$codec::decode(&mut self.$field, part, value);
                    })*
                    _ => return false,
                }
                true
            }
        }
    };
}

command_fields! {
    repeating {
        /// A launch's kernel.
        kernel_name: Option<&'a str> as Name { KernelName = "kernel_name" }
        /// A launch's program.
        program: Option<ProgramId> as Program { Program = "program" => "program" }
        /// The id of a launch's [`Variant`](super::Variant).
        variant: Option<u64> as Number { Variant = "variant" => "variant" }
        /// How many dimensions a launch has.
        dimensions: Option<u64> as Number { Dimensions = "dimensions" => "dimensions" }
        /// A launch's global size, which is 1 in unused dimensions.
        global: Option<[u64; 3]> as Triple {
            GlobalX = "gidX" => "global_x", GlobalY = "gidY" => "global_y", GlobalZ = "gidZ" => "global_z"
        }
        /// A launch's local size, if it was given.
        local: Option<[u64; 3]> as Triple {
            LocalX = "lidX" => "local_x", LocalY = "lidY" => "local_y", LocalZ = "lidZ" => "local_z"
        }
        /// A launch's global offset, unless it is zero.
        offset: Option<[u64; 3]> as Triple {
            OffsetX = "offsetX" => "offset_x", OffsetY = "offsetY" => "offset_y", OffsetZ = "offsetZ" => "offset_z"
        }
        /// The command was timed with a chance of one in this many.
        weight: u64 as FromOne { Weight = "weight" => "weight" }
        /// A command buffer's kernels in order, for people to read.
        kernels: Option<&'a str> as Name { Kernels = "kernels" => "kernels" }
        /// A transfer's size.
        bytes: Option<u64> as Number { Bytes = "bytes" => "bytes" }
        /// A transfer's direction.
        direction: Option<Direction> as DirectionName { Direction = "direction" => "direction" }
        /// Whether the command's call waited for it.
        blocking: bool as Flag { Blocking = "blocking" => "blocking" }
        /// The error that a failed command ended in.
        error: Option<&'a str> as Name { Error = "error" => "error" }
        /// Why the driver's timestamps for the command cannot be trusted.
        reason: Option<&'a str> as Name { Reason = "reason" }
        /// The position of each of `buffers`, unless they are 0, 1, 2 and so on.
        buffer_positions: Ids<'a> as Numbers { BufferPositions = "buffer_positions" => "buffer_positions" }
        /// The name of each of `ranges`.
        range_names: Names<'a> as NestedNames { RangeNames = "range_names" => "range" }
        /// With `--stacks`, the place of its call, and the id of that call's [`stack`](Self::stack).
        site: Option<&'a str> as Name { Site = "site" => "site" }
    }
    varying {
        /// A launch's number among those of its kernel name, from 1.
        dispatch: Option<u64> as Number { Dispatch = "dispatch" => "dispatch" }
        /// The time from being queued to starting.
        wait_ns: Option<u64> as Number { WaitNs = "wait_ns" => "wait_ns" }
        /// The ids of the memory objects that the command uses. See [`memory`](Self::memory).
        buffers: Ids<'a> as Numbers { Buffers = "buffers" => "buffers" }
        /// The offset into each of `buffers`, unless all are zero.
        buffer_offsets: Ids<'a> as Numbers { BufferOffsets = "buffer_offsets" => "buffer_offsets" }
        /// The ids of the ranges that the command was enqueued in, in the order in which they began.
        ranges: Ids<'a> as Numbers { Ranges = "ranges" => "range_ids" }
        /// The commands in the wait list.
        waits_for: Ids<'a> as WaitList { WaitsFor = "waits_for" => "waits_for" }
        /// The user events in the wait list; for an unfinished command, the unset ones behind it.
        user_events: Ids<'a> as WaitList { UserEvents = "user_events" => "user_events" }
        /// The driver timed this many commands only as a whole, and the duration is an equal share.
        /// A command that ended after the rest of its batch had been written gets no share.
        batch: u64 as FromOne { Batch = "batch" => "batch" }
        /// Whether a launch enqueued kernels on the device. Its duration then includes theirs.
        has_children: bool as Flag { HasChildren = "has_children" => "has_children" }
    }
    other_arguments {
        Type = "type",
        Queue = "queue",
        Events = "events",
        Options = "options",
        Log = "log",
        Result = "result",
        KernelArgument = "value",
        String = "string",
        Disassembly = "disassembly",
        Base64 = "base64",
        Index = "index",
        Range = "range",
        Commands = "commands",
        Untimed = "untimed",
        BusyNs = "busy_ns",
        Category = "category",
    }
}

/// A memory object that a command uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUse {
    /// The object's id, which no other memory object of the process has, whatever its type.
    pub id: u64,
    /// Where in the object the transfer begins or the pointer points, in bytes.
    pub offset: u64,
    /// For a launch, the index of the kernel's argument. For a copy, 0 for its source and 1 for its
    /// destination. For any other command, the index in its list of objects.
    pub position: u64,
}

impl<'a> Command<'a> {
    /// The memory objects that the command uses. A trace of format 1 names none.
    pub fn memory(&self) -> impl Iterator<Item = MemoryUse> + use<'a> {
        let (mut offsets, mut positions) =
            (self.buffer_offsets.iter(), self.buffer_positions.iter());
        (0..).zip(self.buffers.iter()).map(move |(index, id)| MemoryUse {
            id,
            offset: offsets.next().unwrap_or(0),
            position: positions.next().unwrap_or(index),
        })
    }

    /// With `--stacks`, the id of its call's [`StackLocations`](super::StackLocations).
    #[inline]
    pub fn stack(&self) -> Option<u64> {
        super::stack_of_label(self.site?)
    }

    /// The error of a failed command, or what is wrong with an invalid one.
    pub fn problem(&self) -> Option<&'a str> {
        self.error.or(self.reason)
    }
}
