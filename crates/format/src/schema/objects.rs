//! Facts about objects and memory.

use super::facts::facts;
use super::{Category, Fact};
use clprof_api::{ObjectType, named};
use serde::{Deserialize, Serialize};

named! {
    /// Where memory lives.
    Placement {
        /// On a device.
        Device = "device",
        /// In the host's memory.
        Host = "host",
        /// Wherever it was last used: SVM, and shared USM.
        Shared = "shared",
    }
}

facts! {
    /// Memory was allocated.
    Alloc = Memory "alloc" {
        /// The object's type.
        r#type: ObjectType,
        /// Its id, which no other memory object of the process has. In format 1 each type has ids of
        /// its own.
        id: u64,
        /// Its context's id.
        context: Option<u64>,
        /// Its size.
        bytes: u64,
        /// For a view of another object's memory, that object, such as `buffer 3`. A view's bytes
        /// are in no total.
        view_of: Option<String>,
        /// The id of that object.
        parent: Option<u64>,
        /// Where the memory lives; unknown for imported memory, and in format 1.
        placement: Option<Placement>,
        /// Whether the memory is the program's own or imported. Such bytes are totalled apart.
        host_pointer: bool,
        /// The address of SVM or USM.
        address: Option<u64>,
        /// The [`StackLocations`](super::StackLocations) that made it.
        stack: Option<u64>,
        /// Whether it was made earlier than this event, while recording was paused or on standby.
        earlier: bool,
    }

    /// Memory was freed: the program has released it and every view of it.
    Free = Memory "free" {
        /// The object's type.
        r#type: ObjectType,
        /// Its id.
        id: u64,
    }

    /// An allocation failed, or a command failed for want of memory.
    FailedAlloc = Memory "failed_alloc" {
        /// The function.
        call: String,
        /// The error's name.
        error: String,
        /// The size asked for, if the call has one.
        bytes: Option<u64>,
        /// The bytes that were live.
        live_bytes: u64,
        /// Their largest owners.
        owners: Vec<Owner>,
    }

    /// Live memory of one type, context and stack.
    Owner {
        /// The objects' type.
        r#type: ObjectType,
        /// Their context's id.
        context: Option<u64>,
        /// The [`StackLocations`](super::StackLocations) that made them.
        stack: Option<u64>,
        /// How many there are.
        count: u64,
        /// Their size together.
        bytes: u64,
    }

    /// The program named an object.
    ObjectName = Objects "name" {
        /// The object's type.
        r#type: ObjectType,
        /// Its id.
        id: u64,
        /// The name.
        name: String,
    }

    /// The state of all objects, stated again as it changes. The last one counts.
    Census = Objects "census" {
        /// The counts of each type that was ever made.
        objects: Vec<ObjectCount>,
        /// Bytes that are allocated now.
        live_bytes: u64,
        /// The highest value that `live_bytes` has had.
        peak_bytes: u64,
        /// How long after the [`Process`](super::Process) event the peak was first reached.
        peak_after_ns: u64,
        /// The largest owners at that time.
        peak_owners: Vec<Owner>,
        /// Where the bytes lived at that time; unknown in format 1.
        peak_by_placement: Option<BytesByPlacement>,
        /// Host-pointer and imported bytes that are in use now.
        host_pointer_bytes: u64,
        /// The highest value that `host_pointer_bytes` has had.
        peak_host_pointer_bytes: u64,
    }

    /// The trace begins here, in a process that was on standby. The facts before this one describe
    /// what the process had by then.
    Attached = Meta "attached" {
        /// How long ago the process made its first OpenCL call.
        standby_ns: u64,
        /// The counts of the objects that it had.
        objects: Vec<ObjectCount>,
        /// The bytes that were allocated.
        live_bytes: u64,
        /// Whether commands from before may still have been running. They are not in the trace.
        busy: bool,
    }

    /// Bytes of memory, by where they live.
    BytesByPlacement {
        /// On a device.
        device: u64,
        /// In the host's memory.
        host: u64,
        /// SVM, and shared USM.
        shared: u64,
    }

    /// How many objects of a type there were.
    ObjectCount {
        /// The type.
        r#type: ObjectType,
        /// How many were made.
        created: u64,
        /// How many the program has not released.
        alive: u64,
    }

    /// Objects of one type and stack that the program had not released when it exited.
    Leak = Objects "leak" {
        /// Their type.
        r#type: ObjectType,
        /// How many there are.
        count: u64,
        /// The bytes that they own; views and host pointers own none.
        bytes: u64,
        /// The [`StackLocations`](super::StackLocations) that made them.
        stack: Option<u64>,
        /// Some of the names that the program gave them.
        names: Vec<String>,
        /// Released objects that live on because of them. Each is listed under one leak.
        keeps: Vec<Kept>,
    }

    /// Released objects that a leak keeps alive.
    Kept {
        /// Their type.
        r#type: ObjectType,
        /// How many there are.
        count: u64,
        /// The bytes that they own.
        bytes: u64,
    }

    /// The program passed a handle that it had released, or never had.
    Misuse = Objects "misuse" {
        /// The function.
        call: String,
        /// The type that the object had, or that the function takes.
        r#type: ObjectType,
        /// The released object's id; none for an unknown handle.
        id: Option<u64>,
        /// The handle.
        handle: u64,
        /// The call's [`StackLocations`](super::StackLocations).
        stack: Option<u64>,
    }
}
