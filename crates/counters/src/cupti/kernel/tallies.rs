//! Exact counts for each instruction, for which CUPTI patches the kernel's code.

use super::api::{self, Record, Value, Wanted};
use super::{Launches, Profiler};
use crate::Problem;
use crate::cupti::block::string;
use std::collections::BTreeMap;
use std::ffi::CStr;

/// The counts of one instruction.
pub struct Tallied<const N: usize> {
    /// The instruction's function.
    pub function: String,
    /// Its offset there.
    pub offset: u64,
    /// The value of each metric that was asked for.
    pub values: [u64; N],
}

impl Profiler {
    /// Counts these metrics in one launch.
    pub fn tally<const N: usize>(
        &self,
        names: [&CStr; N],
        launches: &dyn Launches,
    ) -> Result<Vec<Tallied<N>>, Problem> {
        let (cupti, context, device) = (&self.api, self.context, self.device as u32);
        let chip = self.catalog()?.chip.as_ptr();
        launches.prepare()?;
        // SAFETY: the context is live, the names are C strings, and `wanted` has `N` entries.
        unsafe {
            let mut wanted = [Wanted::default(); N];
            for (wanted, name) in wanted.iter_mut().zip(names) {
                let asked = api::TallyMetric { chip, name: name.as_ptr(), ..Default::default() };
                wanted.id = cupti.tally_metric(asked)?.details.id;
            }
            let metrics = wanted.as_mut_ptr();
            cupti.configure_tallies(api::ConfigureTallies { count: N, metrics, device })?;
            cupti.enable_tallies(api::EnableTallies { context, is_lazy: 1 })?;
            let tallies = launches.launch().and_then(|()| self.flush(wanted.map(|it| it.id)));
            let dropped =
                cupti.disable_tallies(api::DisableTallies { context, dropped: 0 })?.dropped;
            cupti.forget_tallies(api::ForgetTallies { device })?;
            if dropped > 0 && tallies.is_ok() {
                return Err(format!("CUPTI dropped the counts of {dropped} instructions"));
            }
            tallies
        }
    }

    fn flush<const N: usize>(&self, ids: [u64; N]) -> Result<Vec<Tallied<N>>, Problem> {
        let context = self.context;
        // SAFETY: the context is live, and the block has no other pointer.
        let api::TallySizes { records, values, .. } =
            unsafe { self.api.tally_sizes(api::TallySizes { context, ..Default::default() }) }?;
        if records == 0 || values == 0 {
            return Err("CUPTI counted no instruction".into());
        }
        let mut room = vec![Value::default(); records * values];
        let record = |room: &mut [Value]| Record {
            size: size_of::<Record>(),
            values: room.as_mut_ptr(),
            ..Record::default()
        };
        let mut data: Vec<_> = room.chunks_mut(values).map(record).collect();
        // SAFETY: there are `records` records, and each has room for `values` values.
        unsafe {
            self.api.tallies(api::Tallies { context, records, values, data: data.as_mut_ptr() })
        }?;
        // An instruction has one record for each metric that applies to it.
        let mut sums = BTreeMap::new();
        for (record, found) in data.iter().zip(room.chunks(values)) {
            // SAFETY: CUPTI has put the function's name there, or left it null.
            let place = (unsafe { string(record.function) }, record.offset.into());
            for (sum, id) in sums.entry(place).or_insert([0; N]).iter_mut().zip(ids) {
                *sum += found.iter().filter(|it| it.id == id).map(|it| it.value).sum::<u64>();
            }
        }
        Ok(sums
            .into_iter()
            .map(|((function, offset), values)| Tallied { function, offset, values })
            .collect())
    }
}
