//! The functions of CUPTI that describe metrics and sample the whole device.

pub use super::block::*;
use std::ffi::c_char;

pub const PROFILER_PM_SAMPLING: u32 = 1;
pub const TRIGGER_BY_TIME: u32 = 1;
pub const DECODED_IMAGE_FULL: u32 = 1;

functions! {
    Api:
    initialize = cuptiProfilerInitialize(Initialize = CUpti_Profiler_Initialize_Params {});
    chip_name = cuptiDeviceGetChipName(ChipName = CUpti_Device_GetChipName_Params {
        device: usize = deviceIndex,
        name: *const c_char = pChipName,
    });
    availability = cuptiPmSamplingGetCounterAvailability(Availability = CUpti_PmSampling_GetCounterAvailability_Params {
        device: usize = deviceIndex,
        size: usize = counterAvailabilityImageSize,
        image: *mut u8 = pCounterAvailabilityImage,
    });
    open_host = cuptiProfilerHostInitialize(OpenHost = CUpti_Profiler_Host_Initialize_Params {
        profiler: u32 = profilerType,
        chip: *const c_char = pChipName,
        availability: *const u8 = pCounterAvailabilityImage,
        host: Object = pHostObject,
    });
    close_host = cuptiProfilerHostDeinitialize(CloseHost = CUpti_Profiler_Host_Deinitialize_Params {
        host: Object = pHostObject,
    });
    base_metrics = cuptiProfilerHostGetBaseMetrics(BaseMetrics = CUpti_Profiler_Host_GetBaseMetrics_Params {
        host: Object = pHostObject,
        kind: u32 = metricType,
        names: Names = ppMetricNames,
        count: usize = numMetrics,
    });
    properties = cuptiProfilerHostGetMetricProperties(Properties = CUpti_Profiler_Host_GetMetricProperties_Params {
        host: Object = pHostObject,
        name: *const c_char = pMetricName,
        description: *const c_char = pDescription,
        hardware: *const c_char = pHwUnit,
        unit: *const c_char = pDimUnit,
        kind: u32 = metricType,
    });
    add_metrics = cuptiProfilerHostConfigAddMetrics(AddMetrics = CUpti_Profiler_Host_ConfigAddMetrics_Params {
        host: Object = pHostObject,
        names: Names = ppMetricNames,
        count: usize = numMetrics,
    });
    config_size = cuptiProfilerHostGetConfigImageSize(ConfigSize = CUpti_Profiler_Host_GetConfigImageSize_Params {
        host: Object = pHostObject,
        size: usize = configImageSize,
    });
    config = cuptiProfilerHostGetConfigImage(Config = CUpti_Profiler_Host_GetConfigImage_Params {
        host: Object = pHostObject,
        size: usize = configImageSize,
        image: *mut u8 = pConfigImage,
    });
    passes = cuptiProfilerHostGetNumOfPasses(Passes = CUpti_Profiler_Host_GetNumOfPasses_Params {
        size: usize = configImageSize,
        image: *mut u8 = pConfigImage,
        passes: usize = numOfPasses,
    });
    evaluate = cuptiProfilerHostEvaluateToGpuValues(Evaluate = CUpti_Profiler_Host_EvaluateToGpuValues_Params {
        host: Object = pHostObject,
        image: *const u8 = pCounterDataImage,
        size: usize = counterDataImageSize,
        index: usize = rangeIndex,
        names: Names = ppMetricNames,
        count: usize = numMetrics,
        values: *mut f64 = pMetricValues,
    });
    enable = cuptiPmSamplingEnable(Enable = CUpti_PmSampling_Enable_Params {
        device: usize = deviceIndex,
        sampler: Object = pPmSamplingObject,
    });
    disable = cuptiPmSamplingDisable(Disable = CUpti_PmSampling_Disable_Params {
        sampler: Object = pPmSamplingObject,
    });
    configure = cuptiPmSamplingSetConfig(Configure = CUpti_PmSampling_SetConfig_Params {
        sampler: Object = pPmSamplingObject,
        size: usize = configSize,
        config: *const u8 = pConfig,
        buffer_size: usize = hardwareBufferSize,
        interval: u64 = samplingInterval,
        trigger: u32 = triggerMode,
        append_mode: u32 = hwBufferAppendMode since 26,
    });
    start = cuptiPmSamplingStart(Start = CUpti_PmSampling_Start_Params {
        sampler: Object = pPmSamplingObject,
    });
    stop = cuptiPmSamplingStop(Stop = CUpti_PmSampling_Stop_Params {
        sampler: Object = pPmSamplingObject,
    });
    image_size = cuptiPmSamplingGetCounterDataSize(ImageSize = CUpti_PmSampling_GetCounterDataSize_Params {
        sampler: Object = pPmSamplingObject,
        names: Names = pMetricNames,
        count: usize = numMetrics,
        samples: u32 = maxSamples,
        size: usize = counterDataSize,
    });
    clear_image = cuptiPmSamplingCounterDataImageInitialize(ClearImage = CUpti_PmSampling_CounterDataImage_Initialize_Params {
        sampler: Object = pPmSamplingObject,
        size: usize = counterDataSize,
        image: *mut u8 = pCounterData,
    });
    decode = cuptiPmSamplingDecodeData(Decode = CUpti_PmSampling_DecodeData_Params {
        sampler: Object = pPmSamplingObject,
        image: *mut u8 = pCounterDataImage,
        size: usize = counterDataImageSize,
        stop_reason: u32 = decodeStopReason,
        overflow: u8 = overflow,
    });
    image_info = cuptiPmSamplingGetCounterDataInfo(ImageInfo = CUpti_PmSampling_GetCounterDataInfo_Params {
        image: *const u8 = pCounterDataImage,
        size: usize = counterDataImageSize,
        total: usize = numTotalSamples,
        populated: usize = numPopulatedSamples,
        completed: usize = numCompletedSamples,
    });
    sample_times = cuptiPmSamplingCounterDataGetSampleInfo(SampleTimes = CUpti_PmSampling_CounterData_GetSampleInfo_Params {
        sampler: Object = pPmSamplingObject,
        image: *const u8 = pCounterDataImage,
        size: usize = counterDataImageSize,
        index: usize = sampleIndex,
        start: u64 = startTimestamp,
        end: u64 = endTimestamp,
    });
}

impl Api {
    /// The current time by the clock that CUPTI stamps samples with.
    pub fn now(&self) -> Result<i64, Failure> {
        const NAME: &str = "cuptiGetTimestamp";
        let mut time = 0;
        // SAFETY: the function has this type, and writes one `u64` to `time`.
        let code = unsafe {
            symbol::<unsafe extern "C" fn(*mut u64) -> u32>(self.library, NAME)
                .map_or(u32::MAX, |timestamp| timestamp(&mut time))
        };
        Failure::check(NAME, code).map(|()| time as i64)
    }
}
