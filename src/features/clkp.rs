//! `--names clkp`: tells the writer which flags the program gave for each queue, as
//! opencl-kernel-profiler's traces show them.

use crate::driver::raw;
use crate::state::observer::CallFollower;
use crate::state::{Call, CallArguments, Observer, Returned};
use clprof_api::Function;
use clprof_format::schema::ObjectType;
use clprof_options::{Names, Options};
use clprof_spool::record::Note;
use opencl_sys::CL_QUEUE_PROPERTIES;

const WITH_FLAGS: Function = Function::of_row("clCreateCommandQueue");
const WITH_LIST: Function = Function::of_row("clCreateCommandQueueWithProperties");

pub struct Clkp;

impl Clkp {
    pub fn new(options: &Options) -> Option<Self> {
        (options.names != Names::Plain).then_some(Self)
    }
}

impl Observer for Clkp {
    fn observes_call(&self, function: Function) -> bool {
        [WITH_FLAGS, WITH_LIST].contains(&function)
    }

    fn call_begins(&self, call: &Call, _: CallArguments) -> Option<Box<dyn CallFollower>> {
        self.observes_call(call.function).then(|| Box::new(Self) as _)
    }
}

impl CallFollower for Clkp {
    fn returned(self: Box<Self>, call: &Call, arguments: CallArguments, result: Returned) {
        let Returned::Pointer(handle) = result else { return };
        let Some(queue) = call.session.objects.get(handle as usize, ObjectType::Queue) else {
            return;
        };
        let flags_in = |list: u64| {
            // SAFETY: the driver has made a queue from this list.
            let pairs =
                unsafe { raw::properties(std::ptr::with_exposed_provenance(list as usize)) };
            pairs
                .iter()
                .find(|[name, _]| *name == u64::from(CL_QUEUE_PROPERTIES))
                .map(|[_, flags]| *flags)
        };
        let given = arguments.get("properties");
        let properties = if call.function == WITH_LIST { given.and_then(flags_in) } else { given };
        call.thread.note(&Note::ClkpQueue { queue: queue.key().id(), properties });
    }
}
