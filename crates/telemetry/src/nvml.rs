//! The back end for NVIDIA's GPUs. NVML comes with the driver, and is loaded at run time.

use crate::{Backend, Reading, Sensors, User};
use clprof_format::schema::{Device, TelemetrySetup, Throttle};
use libloading::Library;
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

const FILE: &str = "libnvidia-ml.so.1";

const SUCCESS: c_int = 0;
const INSUFFICIENT_SIZE: c_int = 7;
const SM_CLOCK: c_uint = 1;
const MEMORY_CLOCK: c_uint = 2;
const DIE_TEMPERATURE: c_uint = 0;
const INSTANT_POWER: c_uint = 186;
const UNSIGNED_INT: c_uint = 1;
const NOT_AVAILABLE: u64 = u64::MAX;
const UUID_BYTES: usize = 96;

/// The bits of NVML's reasons for a low clock. The others mean that the GPU is idle, or that somebody
/// has chosen the clock.
const THROTTLES: [(u64, Throttle); 3] =
    [(0x04, Throttle::Power), (0x20 | 0x40, Throttle::Thermal), (0x08 | 0x80, Throttle::Hardware)];

/// `nvmlDevice_t`
type Handle = *mut c_void;

/// `nvmlProcessInfo_v2_t`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ProcessInfo {
    pid: c_uint,
    used_bytes: u64,
    instance_ids: [c_uint; 2],
}

/// `nvmlFieldValue_t`, with a value of the type `unsigned int`.
#[derive(Default)]
#[repr(C)]
struct FieldValue {
    field: c_uint,
    scope: c_uint,
    times: [i64; 2],
    value_type: c_uint,
    status: c_int,
    value: c_uint,
    rest_of_value: c_uint,
}

/// NVML's functions. Any of them may be missing from an old driver.
#[derive(Clone, Copy)]
struct Nvml(&'static Library);

struct Gpu {
    nvml: Nvml,
    handle: Handle,
}

pub fn load() -> Result<Box<dyn Backend>, String> {
    // SAFETY: loading runs the constructors of NVIDIA's library, which is made to be loaded at run
    // time. It is never closed, because the program may use it too.
    let library = unsafe { Library::new(FILE) }.map_err(|error| {
        let cause = error.source().unwrap_or(&error);
        format!("NVML, which comes with NVIDIA's driver, cannot be loaded ({cause})")
    })?;
    let nvml = Nvml(Box::leak(Box::new(library)));
    // SAFETY: this is the type that `nvml.h` declares.
    let status = unsafe { nvml.function::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2") }
        // SAFETY: the function has no preconditions.
        .map(|init| unsafe { init() });
    match status {
        Some(SUCCESS) => Ok(Box::new(nvml)),
        Some(error) => Err(format!("NVML does not start (error {error}); see 'nvidia-smi'")),
        None => Err(format!("{FILE} is not NVML")),
    }
}

impl Nvml {
    /// # Safety
    /// `F` must be the type of the function.
    unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: the caller guarantees the type, and the library is never closed.
        unsafe { self.0.get::<F>(name) }.ok().map(|function| *function)
    }

    /// # Safety
    /// `finder` must name a function that takes a C string and writes a handle.
    unsafe fn find(self, finder: &str, key: String) -> Option<Handle> {
        type Find = unsafe extern "C" fn(*const c_char, *mut Handle) -> c_int;
        let (key, mut handle) = (CString::new(key).ok()?, std::ptr::null_mut());
        // SAFETY: the caller guarantees the type, and both pointers outlive the call.
        let status = unsafe { self.function::<Find>(finder)?(key.as_ptr(), &mut handle) };
        (status == SUCCESS).then_some(handle)
    }
}

impl Backend for Nvml {
    fn open(&self, device: &Device) -> Option<Box<dyn Sensors>> {
        // An instance of a partitioned GPU has a UUID of its own, so its GPU is found by the address.
        let keys = [
            ("nvmlDeviceGetHandleByUUID", device.uuid.as_ref().map(|uuid| format!("GPU-{uuid}"))),
            ("nvmlDeviceGetHandleByPciBusId_v2", device.pci_address.clone()),
        ];
        // SAFETY: both functions take a C string and write a handle.
        let handle = keys.into_iter().find_map(|(by, key)| unsafe { self.find(by, key?) })?;
        Some(Box::new(Gpu { nvml: *self, handle }))
    }
}

impl Gpu {
    /// # Safety
    /// `name` must name a function that takes a device and writes a `T`.
    unsafe fn get<T: Default + Into<u64>>(&self, name: &str) -> Option<u64> {
        type Get<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;
        let mut value = T::default();
        // SAFETY: the caller guarantees the type, and NVML gave the handle.
        let status = unsafe { self.nvml.function::<Get<T>>(name)?(self.handle, &mut value) };
        (status == SUCCESS).then(|| value.into())
    }

    /// # Safety
    /// `name` must name a function that takes a device and an enum, and writes an `unsigned int`.
    unsafe fn get_of(&self, name: &str, which: c_uint) -> Option<u64> {
        type Get = unsafe extern "C" fn(Handle, c_uint, *mut c_uint) -> c_int;
        let mut value = 0;
        // SAFETY: the caller guarantees the type, and NVML gave the handle.
        let status = unsafe { self.nvml.function::<Get>(name)?(self.handle, which, &mut value) };
        (status == SUCCESS).then_some(value.into())
    }

    fn uuid(&self) -> Option<String> {
        type Get = unsafe extern "C" fn(Handle, *mut u8, c_uint) -> c_int;
        let mut text = [0; UUID_BYTES];
        // SAFETY: this is the type that `nvml.h` declares, and it writes at most the given length.
        let status = unsafe {
            let get = self.nvml.function::<Get>("nvmlDeviceGetUUID")?;
            get(self.handle, text.as_mut_ptr(), UUID_BYTES as c_uint)
        };
        let text = CStr::from_bytes_until_nul(&text).ok().filter(|_| status == SUCCESS)?;
        Some(text.to_string_lossy().into())
    }

    /// The power of this moment. On recent GPUs `nvmlDeviceGetPowerUsage` is a mean over a second.
    fn instant_power(&self) -> Option<u64> {
        type Get = unsafe extern "C" fn(Handle, c_int, *mut FieldValue) -> c_int;
        let mut field = FieldValue { field: INSTANT_POWER, ..FieldValue::default() };
        // SAFETY: this is the type that `nvml.h` declares, and it fills in the one field.
        let status = unsafe {
            self.nvml.function::<Get>("nvmlDeviceGetFieldValues")?(self.handle, 1, &mut field)
        };
        (status == SUCCESS && field.status == SUCCESS && field.value_type == UNSIGNED_INT)
            .then_some(field.value.into())
    }

    fn users(&self) -> Option<Vec<User>> {
        type List = unsafe extern "C" fn(Handle, *mut c_uint, *mut ProcessInfo) -> c_int;
        let names =
            ["nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"];
        // SAFETY: `nvml.h` declares both with this type.
        let list =
            names.into_iter().find_map(|name| unsafe { self.nvml.function::<List>(name) })?;
        let mut room = 32;
        // Processes may come between the call that gives their number and the next.
        for _ in 0..3 {
            let (mut infos, mut count) = (vec![ProcessInfo::default(); room], room as c_uint);
            // SAFETY: the function writes at most `count` entries.
            match unsafe { list(self.handle, &mut count, infos.as_mut_ptr()) } {
                INSUFFICIENT_SIZE => room = 2 * room.max(count as usize),
                SUCCESS => {
                    let user = |info: &ProcessInfo| User {
                        pid: info.pid,
                        resident_bytes: Some(info.used_bytes).filter(|&it| it != NOT_AVAILABLE),
                    };
                    return Some(infos.iter().take(count as usize).map(user).collect());
                }
                _ => break,
            }
        }
        None
    }
}

impl Sensors for Gpu {
    fn setup(&self) -> TelemetrySetup {
        // SAFETY: each function has the form that its helper requires.
        unsafe {
            TelemetrySetup {
                backend: "NVML".into(),
                hardware: self.uuid(),
                max_clock_mhz: self.get_of("nvmlDeviceGetMaxClockInfo", SM_CLOCK),
                power_limit_milliwatts: self.get::<c_uint>("nvmlDeviceGetEnforcedPowerLimit"),
                ..TelemetrySetup::default()
            }
        }
    }

    fn read(&mut self) -> Reading {
        let throttles = |bits: u64| {
            THROTTLES.iter().filter(|(mask, _)| bits & mask != 0).map(|it| it.1).collect()
        };
        // SAFETY: each function has the form that its helper requires.
        unsafe {
            Reading {
                energy_millijoules: self.get::<u64>("nvmlDeviceGetTotalEnergyConsumption"),
                power_milliwatts: (self.instant_power())
                    .or_else(|| self.get::<c_uint>("nvmlDeviceGetPowerUsage")),
                clock_mhz: self.get_of("nvmlDeviceGetClockInfo", SM_CLOCK),
                memory_clock_mhz: self.get_of("nvmlDeviceGetClockInfo", MEMORY_CLOCK),
                celsius: self.get_of("nvmlDeviceGetTemperature", DIE_TEMPERATURE),
                throttles: (self.get::<u64>("nvmlDeviceGetCurrentClocksEventReasons"))
                    .or_else(|| self.get::<u64>("nvmlDeviceGetCurrentClocksThrottleReasons"))
                    .map(throttles),
                users: self.users(),
            }
        }
    }
}

const _: () = assert!(size_of::<ProcessInfo>() == 24 && size_of::<FieldValue>() == 40);
