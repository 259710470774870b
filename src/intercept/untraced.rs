//! Functions that the API table lacks, such as a vendor's private ones.
//!
//! If such a function creates, frees or enqueues something, the layer's state no longer matches the
//! program's. So if its name suggests that, the program gets a wrapper that works for any
//! signature. The call itself is not recorded, but the layer accounts for its effect, and the trace
//! names the function.

use super::hooks::enqueue::Enqueue;
use crate::driver::next::Pointer;
use crate::state::{Call, Thread, guard};
use clprof_api::Function;
use clprof_format::schema::ObjectType;
use clprof_spool::record::CommandType;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The function that is named if the layer has to record something about an untraced call.
const STAND_IN: Function = Function::of_row("clGetExtensionFunctionAddressForPlatform");
/// A result in this range is taken for an error code.
const ERROR_CODES: std::ops::Range<i32> = -9999..0;

/// What a function does, to judge by its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// It enqueues a command on the queue that is its first argument.
    Enqueues,
    /// It retains its first argument.
    Retains,
    /// It releases its first argument.
    Releases,
    /// It frees the SVM or USM that one of its first arguments points to.
    Frees,
    Creates,
}

impl Effect {
    fn of(name: &str) -> Option<Self> {
        const VERBS: [(&str, Effect); 10] = [
            ("Enqueue", Effect::Enqueues),
            ("Retain", Effect::Retains),
            ("Release", Effect::Releases),
            ("Destroy", Effect::Releases),
            ("Free", Effect::Frees),
            ("Create", Effect::Creates),
            ("Clone", Effect::Creates),
            ("Import", Effect::Creates),
            ("Remap", Effect::Creates),
            ("Alloc", Effect::Creates),
        ];
        // `clReImportSemaphoreSyncFdKHR` only gives a semaphore a new payload.
        let is_harmless = name.starts_with("clGet") || name.starts_with("clReImport");
        VERBS
            .iter()
            .find(|(verb, _)| !is_harmless && name.contains(verb))
            .map(|&(_, effect)| effect)
    }
}

struct Untraced {
    name: String,
    effect: Effect,
    /// The address of the driver's function.
    implementation: usize,
    /// The process whose trace has named the function. A forked child has a trace of its own.
    named_in: AtomicU32,
}

/// Makes one wrapper for each index.
///
/// In the C calling conventions of Linux the caller removes the arguments, so a function ignores any
/// that it does not declare. A wrapper therefore passes on every register that can hold an argument,
/// and more words of the stack than any OpenCL function takes.
macro_rules! wrappers {
    ([$($word:ident)*] [$($float:ident)*] [$($index:literal)*]) => {
        type AnyFunction = unsafe extern "C-unwind" fn($($word: usize,)* $($float: f64,)*) -> usize;

        unsafe extern "C-unwind" fn entry<const INDEX: usize>($($word: usize,)* $($float: f64,)*) -> usize {
            let function = FUNCTIONS[INDEX].get().expect("a wrapper is handed out only once it has its function");
            let implementation: Pointer = std::ptr::with_exposed_provenance(function.implementation);
            // SAFETY: the driver's function gets the arguments that the program has passed.
            function.intercept(&[$($word),*], &|| unsafe {
                std::mem::transmute::<Pointer, AnyFunction>(implementation)($($word,)* $($float,)*)
            })
        }

        const WRAPPERS: &[AnyFunction] = &[$(entry::<$index>),*];
    };
}

wrappers! {
    [a b c d e f g h i j k l m n o p q r s t]
    [f0 f1 f2 f3 f4 f5 f6 f7]
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]
}

static FUNCTIONS: [OnceLock<Untraced>; WRAPPERS.len()] =
    [const { OnceLock::new() }; WRAPPERS.len()];

/// The wrapper for a function that the layer cannot trace, if it needs one.
///
/// # Safety
/// `implementation` must be what the driver has answered for `name`.
pub unsafe fn wrap(call: &Call, name: &str, implementation: Pointer) -> Option<Pointer> {
    let (effect, implementation) = (Effect::of(name)?, implementation.expose_provenance());
    let new = || Untraced { name: name.to_owned(), effect, implementation, named_in: 0.into() };
    let is_this = |slot: &OnceLock<Untraced>| {
        let function = slot.get_or_init(new);
        function.implementation == implementation && function.name == name
    };
    let index = FUNCTIONS.iter().position(is_this);
    if index.is_none() {
        call.session.objects.expect_foreign();
        call.thread.notice(format!(
            "{name} is not traced; leaks and idle time may be wrong if the program calls it"
        ));
    }
    index.map(|index| WRAPPERS[index] as Pointer)
}

impl Untraced {
    #[inline(never)]
    fn intercept(&self, arguments: &[usize], driver: &dyn Fn() -> usize) -> usize {
        let Some(thread) = Thread::current() else { return driver() };
        let call = &Call::new(thread, STAND_IN);
        call.hide();
        let command = guard(|| self.before(call, arguments)).flatten();
        call.start_clock();
        let result = driver();
        call.stop_clock();
        if !ERROR_CODES.contains(&(result as i32)) {
            guard(|| self.after(call, arguments, command));
        }
        result
    }

    fn before(&self, call: &Call, arguments: &[usize]) -> Option<Enqueue> {
        let objects = &call.session.objects;
        objects.expect_foreign();
        if self.named_in.swap(std::process::id(), Relaxed) != std::process::id() {
            call.thread.notice(self.notice());
        }
        match self.effect {
            Effect::Enqueues => {
                let queue = std::ptr::with_exposed_provenance_mut(arguments[0]);
                return Enqueue::untimed(call, queue, CommandType::Untraced);
            }
            Effect::Releases => {
                objects.release(call, arguments[0], objects.live(arguments[0])?.key().kind());
            }
            Effect::Frees => {
                let is_allocation = |&&it: &&usize| objects.get(it, ObjectType::Svm).is_some();
                super::hooks::memory::free(call, *arguments[..4].iter().find(is_allocation)?);
            }
            Effect::Retains | Effect::Creates => {}
        }
        None
    }

    fn after(&self, call: &Call, arguments: &[usize], command: Option<Enqueue>) {
        let objects = &call.session.objects;
        if let Some(command) = command {
            // SAFETY: `Enqueue::untimed` has found the queue to be alive.
            unsafe { command.finish(call, super::hooks::enqueue::Events::NONE, |_| ()) };
        } else if let Some(object) =
            objects.live(arguments[0]).filter(|_| self.effect == Effect::Retains)
        {
            objects.retain(call, arguments[0], object.key().kind());
        }
    }

    fn notice(&self) -> String {
        let missing = match self.effect {
            Effect::Enqueues => "its commands are counted as untimed",
            Effect::Creates => "what it makes is in no count",
            Effect::Retains | Effect::Releases | Effect::Frees => "its calls are in no count",
        };
        format!("{} is not traced: {missing}, and bad handles are no longer reported", self.name)
    }
}
