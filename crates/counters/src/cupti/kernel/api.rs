//! The functions of CUPTI that measure one CUDA kernel, and the records that they fill.

use crate::cupti::block::*;
use std::ffi::{c_char, c_void};

pub const PROFILER_RANGE: u32 = 0;
pub const RANGE_FOR_EACH_KERNEL: u32 = 1;
pub const REPLAY_BY_USER: u32 = 3;
pub const DOMAIN_RESOURCE: u32 = 3;
pub const MODULE_LOADED: u32 = 6;
pub const SAMPLING_PERIOD: u32 = 1;
pub const STALL_REASONS: u32 = 2;
pub const COLLECTION_MODE: u32 = 5;
pub const START_STOP_CONTROL: u32 = 6;
pub const DATA_BUFFER: u32 = 8;
pub const CONTINUOUS: u32 = 1;
pub const REASON_BYTES: usize = 128;

functions! {
    KernelApi:
    enable_sampler = cuptiPCSamplingEnable(EnableSampler = CUpti_PCSamplingEnableParams {
        context: Object = ctx,
    });
    disable_sampler = cuptiPCSamplingDisable(DisableSampler = CUpti_PCSamplingDisableParams {
        context: Object = ctx,
    });
    start_sampler = cuptiPCSamplingStart(StartSampler = CUpti_PCSamplingStartParams {
        context: Object = ctx,
    });
    stop_sampler = cuptiPCSamplingStop(StopSampler = CUpti_PCSamplingStopParams {
        context: Object = ctx,
    });
    reason_count = cuptiPCSamplingGetNumStallReasons(ReasonCount = CUpti_PCSamplingGetNumStallReasonsParams {
        context: Object = ctx,
        count: *mut usize = numStallReasons,
    });
    reasons = cuptiPCSamplingGetStallReasons(Reasons = CUpti_PCSamplingGetStallReasonsParams {
        context: Object = ctx,
        count: usize = numStallReasons,
        indexes: *mut u32 = stallReasonIndex,
        names: *mut *mut c_char = stallReasons,
    });
    configure_sampler = cuptiPCSamplingSetConfigurationAttribute(ConfigureSampler = CUpti_PCSamplingConfigurationInfoParams {
        context: Object = ctx,
        count: usize = numAttributes,
        settings: *mut Setting = pPCSamplingConfigurationInfo,
    });
    samples = cuptiPCSamplingGetData(Samples = CUpti_PCSamplingGetDataParams {
        context: Object = ctx,
        batch: *mut Batch = pcSamplingData,
    });

    enable_ranges = cuptiRangeProfilerEnable(EnableRanges = CUpti_RangeProfiler_Enable_Params {
        context: Object = ctx,
        profiler: Object = pRangeProfilerObject,
    });
    disable_ranges = cuptiRangeProfilerDisable(DisableRanges = CUpti_RangeProfiler_Disable_Params {
        profiler: Object = pRangeProfilerObject,
    });
    image_size = cuptiRangeProfilerGetCounterDataSize(ImageSize = CUpti_RangeProfiler_GetCounterDataSize_Params {
        profiler: Object = pRangeProfilerObject,
        names: Names = pMetricNames,
        count: usize = numMetrics,
        ranges: usize = maxNumOfRanges,
        nodes: u32 = maxNumRangeTreeNodes,
        size: usize = counterDataSize,
    });
    clear_image = cuptiRangeProfilerCounterDataImageInitialize(ClearImage = CUpti_RangeProfiler_CounterDataImage_Initialize_Params {
        profiler: Object = pRangeProfilerObject,
        size: usize = counterDataSize,
        image: *mut u8 = pCounterData,
    });
    configure_ranges = cuptiRangeProfilerSetConfig(ConfigureRanges = CUpti_RangeProfiler_SetConfig_Params {
        profiler: Object = pRangeProfilerObject,
        config_size: usize = configSize,
        config: *const u8 = pConfig,
        image_size: usize = counterDataImageSize,
        image: *mut u8 = pCounterDataImage,
        range: u32 = range,
        replay: u32 = replayMode,
        ranges: usize = maxRangesPerPass,
        levels: u16 = numNestingLevels,
        first_level: u16 = minNestingLevel,
        pass: usize = passIndex,
        level: u16 = targetNestingLevel,
    });
    start_pass = cuptiRangeProfilerStart(StartPass = CUpti_RangeProfiler_Start_Params {
        profiler: Object = pRangeProfilerObject,
    });
    stop_pass = cuptiRangeProfilerStop(StopPass = CUpti_RangeProfiler_Stop_Params {
        profiler: Object = pRangeProfilerObject,
        pass: usize = passIndex,
        level: usize = targetNestingLevel,
        is_last: u8 = isAllPassSubmitted,
    });
    decode = cuptiRangeProfilerDecodeData(Decode = CUpti_RangeProfiler_DecodeData_Params {
        profiler: Object = pRangeProfilerObject,
        dropped: usize = numOfRangeDropped,
    });

    tally_metric = cuptiSassMetricsGetProperties(TallyMetric = CUpti_SassMetrics_GetProperties_Params {
        chip: *const c_char = pChipName,
        name: *const c_char = pMetricName,
        details: Details = metric,
    });
    configure_tallies = cuptiSassMetricsSetConfig(ConfigureTallies = CUpti_SassMetricsSetConfig_Params {
        count: usize = numOfMetricConfig,
        metrics: *mut Wanted = pConfigs,
        device: u32 = deviceIndex,
    });
    forget_tallies = cuptiSassMetricsUnsetConfig(ForgetTallies = CUpti_SassMetricsUnsetConfig_Params {
        device: u32 = deviceIndex,
    });
    enable_tallies = cuptiSassMetricsEnable(EnableTallies = CUpti_SassMetricsEnable_Params {
        context: Object = ctx,
        is_lazy: u8 = enableLazyPatching,
    });
    disable_tallies = cuptiSassMetricsDisable(DisableTallies = CUpti_SassMetricsDisable_Params {
        context: Object = ctx,
        dropped: usize = numOfDroppedRecords,
    });
    tally_sizes = cuptiSassMetricsGetDataProperties(TallySizes = CUpti_SassMetricsGetDataProperties_Params {
        context: Object = ctx,
        records: usize = numOfPatchedInstructionRecords,
        values: usize = numOfInstances,
    });
    tallies = cuptiSassMetricsFlushData(Tallies = CUpti_SassMetricsFlushData_Params {
        context: Object = ctx,
        records: usize = numOfPatchedInstructionRecords,
        values: usize = numOfInstances,
        data: *mut Record = pMetricsData counted false,
    });
}

/// Declares structs of CUPTI's that are no blocks, and C++ that checks them against its headers.
macro_rules! records {
    ($($struct:ident = $c:ident { $($field:ident: $type:ty = $name:ident,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Default)]
            pub struct $struct { $(pub $field: $type),* }
        )*

        #[cfg(test)]
        pub fn layout_assertions() -> String {
            let mut code = String::new();
            $(
                let (name, size) = (stringify!($c), size_of::<$struct>());
                code += &format!("static_assert(sizeof({name}) == {size});\n");
                $(
                    let (offset, size) = (std::mem::offset_of!($struct, $field), size_of::<$type>());
                    code += &format!("FIELD({name}, {}, {offset}, {size})\n", stringify!($name));
                )*
            )*
            let constants = [
                ("CUPTI_PROFILER_TYPE_RANGE_PROFILER", PROFILER_RANGE),
                ("CUPTI_AutoRange", RANGE_FOR_EACH_KERNEL),
                ("CUPTI_UserReplay", REPLAY_BY_USER),
                ("CUPTI_CB_DOMAIN_RESOURCE", DOMAIN_RESOURCE),
                ("CUPTI_CBID_RESOURCE_MODULE_LOADED", MODULE_LOADED),
                ("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD", SAMPLING_PERIOD),
                ("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON", STALL_REASONS),
                ("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE", COLLECTION_MODE),
                ("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL", START_STOP_CONTROL),
                ("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER", DATA_BUFFER),
                ("CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS", CONTINUOUS),
                ("CUPTI_STALL_REASON_STRING_SIZE", REASON_BYTES as u32),
            ];
            code.extend(constants.map(|(name, value)| format!("static_assert({name} == {value});\n")));
            code
        }
    };
}

records! {
    Setting = CUpti_PCSamplingConfigurationInfo {
        kind: u32 = attributeType,
        status: u32 = attributeStatus,
        value: [usize; 3] = attributeData,
    }
    Batch = CUpti_PCSamplingData {
        size: usize = size,
        room: usize = collectNumPcs,
        total: u64 = totalSamples,
        dropped: u64 = droppedSamples,
        count: usize = totalNumPcs,
        remaining: usize = remainingNumPcs,
        range: u64 = rangeId,
        places: *mut Place = pPcData,
        foreign: u64 = nonUsrKernelsTotalSamples,
        is_overflown: u8 = hardwareBufferFull,
    }
    Place = CUpti_PCSamplingPCData {
        size: usize = size,
        module: u64 = cubinCrc,
        offset: u64 = pcOffset,
        function_index: u32 = functionIndex,
        padding: u32 = pad,
        function: *const c_char = functionName,
        count: usize = stallReasonCount,
        reasons: *mut Reason = stallReason,
        correlation: u32 = correlationId,
    }
    Reason = CUpti_PCSamplingStallReason {
        index: u32 = pcSamplingStallReasonIndex,
        samples: u32 = samples,
    }
    Details = CUpti_SassMetrics_MetricDetails {
        id: u64 = metricId,
        name: *const c_char = pMetricName,
        description: *const c_char = pMetricDescription,
    }
    Wanted = CUpti_SassMetrics_Config {
        id: u64 = metricId,
        granularity: u8 = outputGranularity,
    }
    Record = CUpti_SassMetrics_Data {
        size: usize = structSize,
        reserved: *mut c_void = pPriv,
        module: u32 = cubinCrc,
        function_index: u32 = functionIndex,
        function: *const c_char = functionName,
        offset: u32 = pcOffset,
        values: *mut Value = pInstanceValues,
    }
    Value = CUpti_SassMetrics_InstanceValue {
        id: u64 = metricId,
        value: u64 = value,
    }
    Resource = CUpti_ResourceData {
        context: Object = context,
        stream: Object = resourceHandle,
        module: *const LoadedModule = resourceDescriptor,
    }
    LoadedModule = CUpti_ModuleResourceData {
        id: u32 = moduleId,
        size: usize = cubinSize,
        cubin: *const u8 = pCubin,
    }
}
