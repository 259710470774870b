//! Facts about the process, its devices and the recording.

use super::{Category, Fact};
use crate::stats::Tally;
use clprof_api::named;
use serde::{Deserialize, Serialize};

/// Defines structs that are stored as arguments, and makes a [`Fact`] of each that has a name.
macro_rules! facts {
    ($($(#[$doc:meta])* $struct:ident $(= $category:ident $name:literal)? {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $struct {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        $(impl Fact for $struct {
            const CATEGORY: Category = Category::$category;
            const NAME: &'static str = $name;
        })?
    )*};
}
pub(super) use facts;

named! {
    /// How a process ended.
    #[derive(Default)]
    Ending {
        /// It ran its exit handlers.
        Exit = "exit",
        /// A signal killed it.
        Signal = "signal",
        /// It left without exit handlers: by `_exit` or `exec`, or by a signal that nobody saw.
        Vanished = "vanished",
        /// It was still running when the recording stopped.
        #[default]
        Running = "running",
    }
}

named! {
    /// The type of a device.
    #[derive(Default)]
    DeviceKind {
        Gpu = "gpu",
        Cpu = "cpu",
        Accelerator = "accelerator",
        #[default]
        Other = "other",
    }
}

facts! {
    /// The first event of every process.
    Process = Meta "process" {
        /// The trace format's version.
        format: u32,
        /// The version of clprof that wrote it.
        version: String,
        /// The process id.
        pid: u32,
        /// The program's name.
        name: String,
        /// The host's name.
        host: String,
        /// The kernel's boot id. Processes that share it share a clock.
        boot_id: String,
        /// Tells this process from others with its pid, and survives `exec`.
        instance: String,
        /// The MPI rank.
        rank: Option<u32>,
        /// The command line, unless it was hidden.
        command_line: Vec<String>,
        /// The offset that turns a trace time into Unix time.
        realtime_offset_ns: i64,
        /// The options that were set, as `name=value`.
        options: Vec<String>,
    }

    /// The last event of a process. A process without one was cut short, or is still running.
    End = Meta "end" {
        /// How it ended.
        ending: Ending,
        /// The signal that killed it.
        signal: Option<i32>,
        /// The status that it exited with. Only `clprof run` can see it.
        status: Option<i32>,
        /// Whether the program ended by itself, and was not killed or still running.
        complete: bool,
    }

    /// Records that were dropped since the previous such event.
    Lost = Meta "lost" {
        /// How many.
        records: u64,
    }

    /// `--max-size` removed the events before this one's time. The last such event counts.
    Trimmed = Meta "trimmed" {
        /// How much of the file was removed in all.
        bytes: u64,
    }

    /// Recording was paused or resumed. It is on until the first of these.
    Recording = Meta "recording" {
        /// Whether it is now on.
        on: bool,
    }

    /// Something that the user should know, such as a filter that matched nothing.
    Notice = Meta "notice" {
        /// The text.
        message: String,
    }

    /// A device that has a queue.
    Device = Meta "device" {
        /// Its id, from 0 in each process.
        device: u64,
        /// `CL_DEVICE_NAME`
        name: String,
        /// `CL_PLATFORM_NAME`
        platform: String,
        /// `CL_DEVICE_VENDOR`
        vendor: String,
        /// `CL_DRIVER_VERSION`
        driver: String,
        /// `gpu`, `cpu`, `accelerator` or `other`.
        kind: DeviceKind,
        /// `CL_DEVICE_MAX_COMPUTE_UNITS`
        compute_units: u64,
        /// `CL_DEVICE_MAX_CLOCK_FREQUENCY`
        clock_mhz: u64,
        /// `CL_DEVICE_MAX_WORK_GROUP_SIZE`
        max_work_group_size: u64,
        /// `CL_DEVICE_GLOBAL_MEM_SIZE`
        global_memory_bytes: u64,
        /// `CL_DEVICE_LOCAL_MEM_SIZE`
        local_memory_bytes: u64,
        /// `CL_DEVICE_HOST_UNIFIED_MEMORY`, if the driver tells; unknown in format 1.
        unified_memory: Option<bool>,
        /// `CL_DEVICE_UUID_KHR`, if the driver tells.
        uuid: Option<String>,
        /// Its PCI address, such as `0000:3b:00.0`, if the driver tells.
        pci_address: Option<String>,
    }

    /// A queue. It is stated again when the program names it.
    Queue = Meta "queue" {
        /// Its id, from 0 in each process.
        queue: u64,
        /// Its device.
        device: u64,
        /// Whether it may run commands out of order.
        out_of_order: bool,
        /// The name that the program gave it.
        name: Option<String>,
    }

    /// What a kernel needs on a device, taken at its first launch there.
    KernelResources = Meta "kernel" {
        /// The kernel.
        kernel_name: String,
        /// Its program, such as `clkp_p3`; empty if the program's creation was not seen.
        #[serde(with = "super::programs::by_name")]
        program: Option<super::ProgramId>,
        /// Its variant.
        variant: Option<u64>,
        /// The device.
        device: u64,
        /// `CL_KERNEL_WORK_GROUP_SIZE`
        max_work_group_size: Option<u64>,
        /// `CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE`
        preferred_multiple: Option<u64>,
        /// `CL_KERNEL_COMPILE_WORK_GROUP_SIZE`, if the source demands one.
        required_work_group_size: Option<[u64; 3]>,
        /// `CL_KERNEL_LOCAL_MEM_SIZE`
        local_memory_bytes: Option<u64>,
        /// `CL_KERNEL_PRIVATE_MEM_SIZE`
        private_memory_bytes: Option<u64>,
        /// Registers per work-item, where the vendor tells.
        registers: Option<u64>,
        /// Bytes spilled from registers, where the vendor tells.
        spill_bytes: Option<u64>,
    }

    /// The program set the status of a user event.
    UserEvent = Meta "user_event" {
        /// The event's id, as in `user_events`.
        event: u64,
        /// The status, if it was an error.
        error: Option<String>,
    }

    /// With `--summary-only`, stands for all calls or commands of one name.
    Summary = Meta "summary" {
        /// Their category's name. With `--names clkp`, the argument `category` is the fact's own.
        #[serde(rename = "of")]
        category: Category,
        /// Their name.
        name: String,
        /// The device of commands.
        device: Option<u64>,
        /// A kernel's variant. Past a limit, further variants share a row without one.
        variant: Option<u64>,
        /// A kernel's global size. Past a limit, further shapes share a row without one.
        global: Option<[u64; 3]>,
        /// A kernel's local size, if it was given.
        local: Option<[u64; 3]>,
        /// A transfer's direction.
        direction: Option<super::Direction>,
        /// How many calls failed.
        errors: u64,
        /// How many bytes were transferred.
        bytes: u64,
        /// How many commands were enqueued inside ranges.
        commands: u64,
        /// How many of those commands were not timed.
        untimed: u64,
        /// The sum of the timed commands' durations.
        busy_ns: u64,
        /// Their count and durations.
        tally: Tally,
    }

    /// The counters of one dispatch, at the time of its end.
    DispatchCounters = Counters "dispatch" {
        /// The command's id.
        command: u64,
        /// The kernel.
        kernel_name: String,
        /// Its variant.
        variant: Option<u64>,
        /// The device.
        device: u64,
        /// The dispatch's duration.
        duration_ns: u64,
        /// Local memory per work-group, with the arguments of this dispatch.
        local_memory_bytes: u64,
        /// Each counter's value.
        values: Vec<CounterValue>,
        /// Why the values are not exact, such as `overlapped` or `too_short`.
        inexact: Option<String>,
    }

    /// One counter's value.
    CounterValue {
        /// The counter.
        name: String,
        /// Its value.
        value: f64,
    }

    /// How counters were taken on a device, and the rates that it can reach.
    CounterSetup = Counters "setup" {
        /// The device.
        device: u64,
        /// The source of the counters.
        backend: String,
        /// The sampling interval, for a source that samples.
        interval_ns: Option<u64>,
        /// The counters of each group.
        groups: Vec<Vec<String>>,
        /// Whether dispatches were made to run one at a time.
        serialised: bool,
        /// The memory's peak bandwidth.
        peak_bytes_per_second: Option<f64>,
        /// The peak rate of instructions, in the unit of the instruction counter.
        peak_instructions_per_second: Option<f64>,
    }
}
