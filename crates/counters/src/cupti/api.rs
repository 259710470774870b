//! The few functions of CUPTI that are used, declared here so that the build needs no CUDA.
//!
//! Each takes one block of parameters, which starts with its own size and a reserved pointer.

use crate::Problem;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;

pub type Object = *mut c_void;
pub type Names = *const *const c_char;

pub const PROFILER_PM_SAMPLING: u32 = 1;
pub const TRIGGER_BY_TIME: u32 = 1;
pub const DECODED_IMAGE_FULL: u32 = 1;

/// A call that failed.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    function: &'static str,
    code: u32,
}

impl From<Failure> for Problem {
    fn from(Failure { function, code }: Failure) -> Self {
        let why = match code {
            35 | 40 => {
                "NVIDIA's driver lets only administrators read counters; run as root (in a \
                 container, with the capability SYS_ADMIN), or load the module nvidia with \
                 NVreg_RestrictProfilingToAdminUsers=0"
            }
            26 | 39 => {
                "another process is using the GPU's counters; stop it (for DCGM: 'dcgmi profile \
                 --pause'), and count in one process for each GPU"
            }
            27 | 33 | 41..=46 => {
                "CUPTI cannot sample this GPU as it is set up; it needs GA10x or a later chip, \
                 outside MIG, SLI, vGPU and confidential computing"
            }
            _ => {
                "CUPTI failed; it must be as new as the GPU and no newer than the driver (choose \
                 one with --cupti), on GA10x or a later chip, and outside sandboxes such as gVisor"
            }
        };
        format!("{why} ({function} gave {code})")
    }
}

#[repr(C)]
struct Block<T> {
    size: usize,
    reserved: *mut c_void,
    fields: T,
}

/// A row is `method = symbol(Struct { fields })`. A method returns the block as CUPTI left it.
macro_rules! functions {
    ($($method:ident = $symbol:ident($struct:ident { $($field:ident: $type:ty),* });)*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Default)]
            pub struct $struct { $(pub $field: $type),* }
        )*

        /// A loaded CUPTI.
        pub struct Api {
            $($method: unsafe extern "C" fn(*mut Block<$struct>) -> u32,)*
            timestamp: unsafe extern "C" fn(*mut u64) -> u32,
        }

        impl Api {
            /// Fails with the name of a function that the library lacks.
            pub fn new(library: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: the types are those of CUPTI's headers, and the library stays loaded.
                unsafe {
                    Ok(Self {
                        $($method: symbol(library, stringify!($symbol))?,)*
                        timestamp: symbol(library, "cuptiGetTimestamp")?,
                    })
                }
            }

            $(
                /// # Safety
                /// Objects must be live, and pointers valid for the sizes given with them.
                pub unsafe fn $method(&self, fields: $struct) -> Result<$struct, Failure> {
                    // CUPTI's sizes leave out the padding after the last field.
                    let ends = [0, $(offset_of!($struct, $field) + size_of::<$type>()),*];
                    let size = offset_of!(Block<$struct>, fields) + ends[ends.len() - 1];
                    let mut block = Block { size, reserved: std::ptr::null_mut(), fields };
                    // SAFETY: the caller vouches for the fields.
                    match unsafe { (self.$method)(&mut block) } {
                        0 => Ok(block.fields),
                        code => Err(Failure { function: stringify!($symbol), code }),
                    }
                }
            )*
        }
    };
}

functions! {
    initialize = cuptiProfilerInitialize(Initialize {});
    chip_name = cuptiDeviceGetChipName(ChipName { device: usize, name: *const c_char });
    availability = cuptiPmSamplingGetCounterAvailability(Availability {
        device: usize, size: usize, image: *mut u8
    });
    open_host = cuptiProfilerHostInitialize(OpenHost {
        profiler: u32, chip: *const c_char, availability: *const u8, host: Object
    });
    close_host = cuptiProfilerHostDeinitialize(CloseHost { host: Object });
    base_metrics = cuptiProfilerHostGetBaseMetrics(BaseMetrics {
        host: Object, kind: u32, names: Names, count: usize
    });
    properties = cuptiProfilerHostGetMetricProperties(Properties {
        host: Object, name: *const c_char, description: *const c_char, hardware: *const c_char,
        unit: *const c_char, kind: u32
    });
    add_metrics = cuptiProfilerHostConfigAddMetrics(AddMetrics {
        host: Object, names: Names, count: usize
    });
    config_size = cuptiProfilerHostGetConfigImageSize(ConfigSize { host: Object, size: usize });
    config = cuptiProfilerHostGetConfigImage(Config { host: Object, size: usize, image: *mut u8 });
    passes = cuptiProfilerHostGetNumOfPasses(Passes { size: usize, image: *mut u8, passes: usize });
    evaluate = cuptiProfilerHostEvaluateToGpuValues(Evaluate {
        host: Object, image: *const u8, size: usize, index: usize, names: Names, count: usize,
        values: *mut f64
    });
    enable = cuptiPmSamplingEnable(Enable { device: usize, sampler: Object });
    disable = cuptiPmSamplingDisable(Disable { sampler: Object });
    configure = cuptiPmSamplingSetConfig(Configure {
        sampler: Object, size: usize, config: *const u8, buffer_size: usize, interval: u64,
        trigger: u32, append_mode: u32
    });
    start = cuptiPmSamplingStart(Start { sampler: Object });
    stop = cuptiPmSamplingStop(Stop { sampler: Object });
    image_size = cuptiPmSamplingGetCounterDataSize(ImageSize {
        sampler: Object, names: Names, count: usize, samples: u32, size: usize
    });
    clear_image = cuptiPmSamplingCounterDataImageInitialize(ClearImage {
        sampler: Object, size: usize, image: *mut u8
    });
    decode = cuptiPmSamplingDecodeData(Decode {
        sampler: Object, image: *mut u8, size: usize, stop_reason: u32, overflow: u8
    });
    image_info = cuptiPmSamplingGetCounterDataInfo(ImageInfo {
        image: *const u8, size: usize, total: usize, populated: usize, completed: usize
    });
    sample_times = cuptiPmSamplingCounterDataGetSampleInfo(SampleTimes {
        sampler: Object, image: *const u8, size: usize, index: usize, start: u64, end: u64
    });
}

impl Api {
    /// The time by the clock of the samples.
    pub fn now(&self) -> Result<i64, Failure> {
        let mut time = 0;
        // SAFETY: `time` is valid for the write.
        match unsafe { (self.timestamp)(&mut time) } {
            0 => Ok(time as i64),
            code => Err(Failure { function: "cuptiGetTimestamp", code }),
        }
    }
}

impl Failure {
    /// Whether a failed `decode` means that the hardware's buffer overflowed.
    pub fn is_overflow(self) -> bool {
        self.code == 8
    }
}

/// # Safety
/// `T` must be the type of the function `name`.
pub unsafe fn symbol<T: Copy>(
    library: &'static Library,
    name: &'static str,
) -> Result<T, &'static str> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|_| name)
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}
