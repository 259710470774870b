//! The track of `--host-samples`.

use super::Stacks;
use crate::packets::{Lane, On, Packets};
use clprof_format::schema::{Fact, HostSample};
use clprof_spool::record::Sample;

#[derive(Default)]
pub struct Samples(Option<Lane>);

impl Samples {
    /// Writes a [`HostSample`] field by field, so that its names and its site are interned.
    pub fn add(&mut self, packets: &mut Packets, stacks: &mut Stacks, sample: &Sample) {
        let label = stacks.site(packets, sample.time_ns, sample.stack);
        let lane = self.0.get_or_insert_with(|| Lane::new(packets.top_track("Host samples", None)));
        let [name, thread, weight, stack, site, asleep] =
            [HostSample::NAME, "thread", "weight_ns", "stack", "site", "asleep"]
                .map(|text| packets.intern(text));
        let mut event = packets.instant(On::Lane(lane), sample.time_ns, HostSample::CATEGORY, name);
        event.number(thread, sample.thread.into());
        event.number(weight, sample.weight_ns);
        if let Some(label) = &label {
            event.number(stack, sample.stack.into());
            let place = event.intern(&label.text[..label.place_bytes]);
            event.text(site, place);
        }
        event.flag(asleep, sample.is_asleep != 0);
    }
}
