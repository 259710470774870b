//! The costs that are attributed to a site or a stack.

use crate::grow;
use crate::stacks::Share;
use clprof_format::schema::Activity;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Costs {
    pub launches: u64,
    pub transfers: u64,
    /// The device time of those launches and transfers.
    pub device_ns: u64,
    /// Whether that includes an estimate for commands that were not timed.
    pub estimated: bool,
    /// The calls of `clFinish` and `clWaitForEvents`, and the blocking transfers.
    pub waits: u64,
    /// The time in those calls.
    pub blocked_ns: u64,
    pub builds: u64,
    pub build_ns: u64,
    pub transfer_bytes: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    /// How much of that was live at the peak of memory.
    pub peak_bytes: u64,
    /// The time that threads spent here while the devices were idle, and the part of it that they slept.
    #[serde(skip)]
    pub idle_ns: u64,
    #[serde(skip)]
    pub asleep_ns: u64,
}

impl Costs {
    pub(super) fn of(activity: Activity, Share { count, total_ns, bytes }: Share) -> Self {
        let none = Self::default();
        match activity {
            Activity::Launch => Self { launches: count, device_ns: total_ns, ..none },
            Activity::Transfer => {
                Self { transfers: count, device_ns: total_ns, transfer_bytes: bytes, ..none }
            }
            Activity::Wait => Self { waits: count, blocked_ns: total_ns, ..none },
            Activity::Build => Self { builds: count, build_ns: total_ns, ..none },
            Activity::Allocation => Self { allocations: count, allocated_bytes: bytes, ..none },
        }
    }

    pub fn add(&mut self, more: &Self) {
        macro_rules! add {
            ($($field:ident),*) => {
                // Naming every field makes a new one fail to compile until it is added here.
                let Self { estimated, $($field),* } = *more;
                self.estimated |= estimated;
                $(grow(&mut self.$field, $field);)*
            };
        }
        add!(
            launches,
            transfers,
            device_ns,
            waits,
            blocked_ns,
            builds,
            build_ns,
            transfer_bytes,
            allocations,
            allocated_bytes,
            peak_bytes,
            idle_ns,
            asleep_ns
        );
    }

    /// The sort key of tables. Time that the program pays again in each iteration ranks first.
    pub fn rank(&self) -> impl Ord + use<> {
        let recurring_ns =
            self.device_ns.saturating_add(self.blocked_ns).saturating_add(self.idle_ns);
        (recurring_ns, self.launches, self.allocated_bytes, self.build_ns)
    }
}
