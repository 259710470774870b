//! The parts of the API that can be recorded apart.

crate::named! {
    /// A part of the trace that can be left out.
    Domain {
        Api = "api",
        Kernels = "kernels",
        Transfers = "transfers",
        Sync = "sync",
        Memory = "memory",
        Programs = "programs",
        User = "user",
    }
}
