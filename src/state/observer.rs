//! The interface of the optional features.
//!
//! A session holds one [`Observer`] for each feature that its options turn on. With none, each place
//! that would tell them costs one branch. Every method runs under [`guard`](super::guard), and may be
//! called from any thread. A method that sleeps or uses a file must hold an `Uncancellable`.

use super::{Call, CallArguments, Identity, Kernel, Queue, Returned, Session};
use crate::driver::{Event, Handle, kind};
use clprof_api::Function;
use clprof_format::schema::KernelResources;
use clprof_options::Options;
use clprof_spool::record::{CommandType, Done, ProgramContent};
use opencl_sys::cl_event;
use std::path::PathBuf;

/// Makes the observers of the features that `Options` turns on.
pub type Features = fn(&Options) -> Vec<Box<dyn Observer>>;

#[allow(unused_variables, reason = "each method does nothing unless a feature defines it")]
pub trait Observer: Send + Sync {
    /// The session has begun.
    fn session_began(&self, session: &'static Session) {}

    /// On standby, an attachment is about to begin. An observer whose option can be chosen at attach
    /// time hears this in place of [`session_began`](Self::session_began), and may hear it again.
    fn attached(&self, session: &'static Session) {}

    /// The driver is about to be unloaded or the process to exit. The last events have been read.
    fn driver_is_leaving(&self) {}

    /// Whether [`call_begins`](Self::call_begins) is wanted for this function. It is asked once.
    fn observes_call(&self, function: Function) -> bool {
        false
    }

    /// A call is about to go to its hooks and the driver, whether or not it is recorded.
    fn call_begins(&self, call: &Call, arguments: CallArguments) -> Option<Box<dyn CallFollower>> {
        None
    }

    /// The id of the current stack, for [`Call::stack`]. The first observer that has one decides.
    fn stack(&self, call: &Call) -> Option<u16> {
        None
    }

    /// Whether each live [`Program`](super::program::Program) must keep its source, IL or binaries.
    fn needs_program_content(&self) -> bool {
        false
    }

    /// The program has given the driver a source, IL or binary, or is about to build with options.
    fn program_part(&self, call: &Call, part: &mut ProgramPart) {}

    /// A kernel's resources on a device are about to be put in the trace.
    fn describing_kernel(
        &self,
        call: &Call,
        kernel: Handle<kind::Kernel>,
        device: Handle<kind::Device>,
        resources: &mut KernelResources,
    ) {
    }

    /// A command is about to go to the driver, whether or not it is recorded. An observer that waits
    /// or enqueues commands of its own here calls [`Call::start_clock`] first.
    fn enqueuing(&self, call: &Call, command: &mut Enqueuing) -> Option<Box<dyn CommandFollower>> {
        None
    }

    /// A command whose event the layer held has ended. `shape` is its [`Timing::shape`].
    fn command_ended(&self, done: &Done, shape: Option<u32>) {}

    /// The calling thread starts or stops waiting in `clFinish` or `clWaitForEvents`.
    fn waiting(&self, is_waiting: bool) {}

    /// The program has made the user event with this id, or set it.
    fn user_event(&self, id: u64, is_set: bool) {}
}

/// What an observer keeps while the driver works on one call.
pub trait CallFollower {
    /// The driver has returned and the hooks have run. A call that an unwind ends never gets here.
    fn returned(self: Box<Self>, call: &Call, arguments: CallArguments, result: Returned);
}

/// What an observer keeps while the driver takes one command.
pub trait CommandFollower {
    /// The driver has accepted the command, or refused it if `command` is `None`.
    fn enqueued(self: Box<Self>, call: &Call, command: Option<&mut Enqueued>);
}

/// A source, IL or binary, or the options of a build.
pub struct ProgramPart<'a> {
    pub program: u64,
    pub content: ProgramContent,
    pub bytes: &'a [u8],
    /// An observer that has written the bytes to a file sets this, so that the writer can put a
    /// disassembly beside them.
    pub dump: Option<PathBuf>,
}

/// A command on its way to the driver. Observers may change the fields after `is_recorded`.
pub struct Enqueuing<'a> {
    pub kind: CommandType,
    pub queue: &'static Queue,
    pub queue_handle: Handle<'a, kind::Queue>,
    pub launch: Option<Launch<'a>>,
    /// The program's own wait list. The driver has not checked its events yet.
    pub wait_list: &'a [cl_event],
    /// Whether the command will be in the trace.
    pub is_recorded: bool,
    pub timing: Timing,
    /// Gives the command an event even if the trace needs none, so that
    /// [`Observer::command_ended`] is called for it.
    pub needs_event: bool,
    /// Events that the command must wait for besides the program's. The trace does not show them, and
    /// the layer releases them once the driver has returned.
    pub extra_waits: Vec<Event>,
}

/// Whether a command is timed.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The command had a chance of one in this many to be timed, or `None` if it is not timed.
    pub weight: Option<u32>,
    /// The sampler's number for the launch's shape, which it gets back when the command ends.
    pub shape: Option<u32>,
}

/// The kernel and shape of a launch.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'static Kernel,
    pub handle: Handle<'a, kind::Kernel>,
    pub identity: Identity,
    /// The launch's number among those of its kernel's name, from 1.
    pub dispatch: u64,
    pub range: NdRange,
}

/// The index space of a launch. Sizes are 1 in the dimensions that it does not use.
#[derive(Clone, Copy, Default)]
pub struct NdRange {
    pub dimensions: u8,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// All zeros if the program leaves the local size to the driver.
    pub local: [u64; 3],
}

/// A command that the driver has accepted.
pub struct Enqueued<'a> {
    /// The command's id, if [`Observer::command_ended`] will be called for it.
    pub id: Option<u64>,
    pub queue: Handle<'a, kind::Queue>,
    /// The command's event, if anybody asked for one.
    pub event: Option<Handle<'a, kind::Event>>,
    /// An event that the program gets in place of the command's own, which the trace still times. The
    /// layer releases it if the program asked for no event.
    pub substitute: Option<Event>,
}
