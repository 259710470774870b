//! The ways in which drivers' times fall short, each of which the trace tells of once for each device.

use super::queue::Device;
use crate::encode::Output;

#[derive(Clone, Copy)]
pub enum Fault {
    Placeholders,
    Batches,
    TwoClocks,
    LateSubmission,
    ChildKernels,
}

impl Fault {
    fn explanation(self) -> &'static str {
        match self {
            Self::Placeholders => {
                "gives placeholders in place of times; such commands are counted but not timed"
            }
            Self::Batches => {
                "times commands only in batches; each batch counts once, shared equally among its \
                 commands. To time a command alone, wait after it"
            }
            Self::TwoClocks => {
                "gives no time of queueing, or one on another clock; durations are right, but starts \
                 may be early and waits too short"
            }
            Self::LateSubmission => {
                "says that commands were submitted after they started; their starts and ends are \
                 used all the same"
            }
            Self::ChildKernels => {
                "gives no times for kernels that are enqueued on the device; their time is in that of \
                 the launch that enqueued them"
            }
        }
    }

    #[cold]
    pub fn report(self, out: &mut Output, ns: u64, device: &Device) {
        let bit = 1 << self as u8;
        if device.reported_faults.replace(device.reported_faults.get() | bit) & bit == 0 {
            out.notice(ns, format!("the driver of {} {}", device.name, self.explanation()));
        }
    }
}
