//! The PC sampler, which notes where one warp of each multiprocessor is, and what it waits for.

use super::api::{self, Batch, Place, Reason, Setting};
use super::{Launches, Profiler};
use crate::Problem;
use crate::cupti::block::string;
use std::collections::HashMap;
use std::ffi::c_char;

/// The instructions that one batch has room for.
const PLACES: usize = 4096;
/// What precedes the state in the name of a stall reason.
const STALLED: &str = "_warps_issue_stalled_";

/// The samples of one instruction in one state.
pub struct Sampled {
    /// The instruction's function.
    pub function: String,
    /// Its offset there.
    pub offset: u64,
    /// NVIDIA's name of the state, such as `long_scoreboard`.
    pub state: String,
    /// How many samples.
    pub count: u64,
}

/// The samples of every kernel that ran.
#[derive(Default)]
pub struct Samples {
    /// Those that were kept.
    pub kept: Vec<Sampled>,
    /// The number that were lost.
    pub dropped: u64,
}

/// An empty batch. It is never freed, because CUPTI may write to it until the context ends.
fn new_batch(reasons: usize) -> *mut Batch {
    let room = vec![Reason::default(); PLACES * reasons].leak().chunks_mut(reasons);
    let place = |room: &mut [Reason]| Place {
        size: size_of::<Place>(),
        reasons: room.as_mut_ptr(),
        ..Place::default()
    };
    let places = room.map(place).collect::<Vec<_>>().leak().as_mut_ptr();
    Box::leak(Box::new(Batch {
        size: size_of::<Batch>(),
        room: PLACES,
        places,
        ..Batch::default()
    }))
}

impl Profiler {
    /// Samples a number of launches, once in 2 to the power of `period` cycles.
    pub fn sample(
        &self,
        period: u32,
        count: u32,
        launches: &dyn Launches,
    ) -> Result<Samples, Problem> {
        let (cupti, context) = (&self.api, self.context);
        // SAFETY: the context is live, and these blocks have no other field.
        unsafe {
            cupti.enable_sampler(api::EnableSampler { context })?;
            let samples = self.configure_sampler(period).and_then(|reasons| {
                cupti.start_sampler(api::StartSampler { context })?;
                (0..count).try_for_each(|_| launches.prepare().and_then(|()| launches.launch()))?;
                cupti.stop_sampler(api::StopSampler { context })?;
                self.collect(&reasons)
            });
            let disabled = cupti.disable_sampler(api::DisableSampler { context });
            samples.and_then(|samples| Ok(disabled.map(|_| samples)?))
        }
    }

    /// Gives the name of each stall reason by its index.
    fn configure_sampler(&self, period: u32) -> Result<HashMap<u32, String>, Problem> {
        let (cupti, context, mut count) = (&self.api, self.context, 0);
        // SAFETY: the sampler is enabled, and CUPTI writes one number to `count`.
        unsafe { cupti.reason_count(api::ReasonCount { context, count: &mut count }) }?;
        if count == 0 {
            return Err("CUPTI knows no stall reasons for this GPU".into());
        }
        let mut texts = vec![[0 as c_char; api::REASON_BYTES]; count];
        let mut names: Vec<_> = texts.iter_mut().map(|text| text.as_mut_ptr()).collect();
        let indexes = vec![0; count].leak();
        let setting = |kind, first, second| Setting { kind, status: 0, value: [first, second, 0] };
        // SAFETY: each list has `count` entries, each name has the room that CUPTI asks for, and
        // what the settings point to is never freed.
        unsafe {
            let (names, list) = (names.as_mut_ptr(), indexes.as_mut_ptr());
            cupti.reasons(api::Reasons { context, count, indexes: list, names })?;
            let mut settings = [
                setting(api::SAMPLING_PERIOD, period as usize, 0),
                setting(api::STALL_REASONS, count, list as usize),
                setting(api::DATA_BUFFER, new_batch(count) as usize, 0),
                setting(api::COLLECTION_MODE, api::CONTINUOUS as usize, 0),
                setting(api::START_STOP_CONTROL, 1, 0),
            ];
            let (count, settings) = (settings.len(), settings.as_mut_ptr());
            cupti.configure_sampler(api::ConfigureSampler { context, count, settings })?;
            Ok(indexes
                .iter()
                .copied()
                .zip(texts.iter().map(|text| string(text.as_ptr())))
                .collect())
        }
    }

    fn collect(&self, reasons: &HashMap<u32, String>) -> Result<Samples, Problem> {
        // Each sample in which no warp could issue is listed a second time, under a longer name.
        let state = |index| {
            let (_, state) = reasons.get(&index)?.split_once(STALLED)?;
            Some(state.to_owned()).filter(|state| !state.ends_with("_not_issued"))
        };
        let mut samples = Samples::default();
        loop {
            let batch = new_batch(reasons.len());
            // SAFETY: the batch has the room that it states. CUPTI fills `count` of its places, each
            // with the name of a function and `count` reasons.
            unsafe {
                self.api.samples(api::Samples { context: self.context, batch })?;
                let batch = *batch;
                if batch.is_overflown != 0 {
                    return Err("the GPU's buffer of samples overflowed".into());
                }
                samples.dropped += batch.dropped;
                for place in std::slice::from_raw_parts(batch.places, batch.count) {
                    for reason in std::slice::from_raw_parts(place.reasons, place.count) {
                        samples.kept.extend(state(reason.index).map(|state| Sampled {
                            function: string(place.function),
                            offset: place.offset,
                            state,
                            count: reason.samples.into(),
                        }));
                    }
                }
                if batch.count == 0 && batch.remaining == 0 {
                    return Ok(samples);
                }
            }
        }
    }
}
