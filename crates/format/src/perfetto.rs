//! The numbers of the Perfetto fields that clprof writes or reads, by message.

#![allow(missing_docs, reason = "each is named after its field in Perfetto's protos")]

pub const PACKET: u32 = 1;

pub mod packet {
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const INCREMENTAL_STATE_CLEARED: u32 = 41;
    pub const PREVIOUS_PACKET_DROPPED: u32 = 42;
    pub const COMPRESSED_PACKETS: u32 = 50;
    pub const CLOCK_ID: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    /// A value of `SEQUENCE_FLAGS`.
    pub const STATE_CLEARED: u64 = 1;
}

pub mod defaults {
    pub const TRACK_EVENT: u32 = 11;
    pub const CLOCK_ID: u32 = 58;
    /// Within `TRACK_EVENT`.
    pub const TRACK_UUID: u32 = 11;
}

pub mod clock {
    /// The one field of a snapshot.
    pub const CLOCKS: u32 = 1;
    pub const ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;
    pub const IS_INCREMENTAL: u32 = 3;
    /// Values of `ID`.
    pub const BOOTTIME: u64 = 6;
    pub const OF_SEQUENCE: u64 = 64;
}

pub mod event {
    pub const CATEGORY_IID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const CATEGORY: u32 = 22;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const OLD_FLOW_ID: u32 = 36;
    pub const OLD_TERMINATING_FLOW_ID: u32 = 42;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_ID: u32 = 47;
    pub const TERMINATING_FLOW_ID: u32 = 48;
    /// Values of `TYPE`.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UINT: u32 = 3;
    pub const INT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const STRING: u32 = 6;
    pub const POINTER: u32 = 7;
    pub const NAME: u32 = 10;
    pub const DICT_ENTRY: u32 = 11;
    pub const ARRAY_VALUE: u32 = 12;
    pub const STRING_IID: u32 = 17;
}

pub mod interned {
    pub const CATEGORY: u32 = 1;
    pub const EVENT_NAME: u32 = 2;
    pub const ANNOTATION_NAME: u32 = 3;
    pub const STRING_VALUE: u32 = 29;
    /// Within each of those.
    pub const IID: u32 = 1;
    pub const TEXT: u32 = 2;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const CHILD_ORDERING: u32 = 11;
    pub const SIBLING_RANK: u32 = 12;
    /// A value of `CHILD_ORDERING`.
    pub const BY_RANK: u64 = 3;
    /// Within `PROCESS` and `THREAD`.
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
    /// Within `COUNTER`, and its values.
    pub const UNIT: u32 = 3;
    pub const UNIT_NAME: u32 = 6;
    pub const COUNT: u64 = 2;
    pub const BYTES: u64 = 3;
}
