//! The types of OpenCL's objects.

crate::named! {
    /// The type of an object. Ids count from 0 in each type, except that all types of memory share one
    /// count, and that an event has the id of its command.
    #[derive(Default)]
    ObjectType {
        Context = "context",
        SubDevice = "sub_device",
        Queue = "queue",
        #[default]
        Buffer = "buffer",
        SubBuffer = "sub_buffer",
        Image = "image",
        Pipe = "pipe",
        Sampler = "sampler",
        Program = "program",
        Kernel = "kernel",
        Event = "event",
        Svm = "svm",
        Usm = "usm",
        CommandBuffer = "command_buffer",
        Semaphore = "semaphore",
        /// A part of a memory object that is mapped.
        Mapping = "mapping",
        /// An object of `cl_intel_accelerator`.
        Accelerator = "accelerator",
    }
}

impl ObjectType {
    /// Whether the object is a `cl_mem`.
    pub const fn is_mem_object(self) -> bool {
        matches!(self, Self::Buffer | Self::SubBuffer | Self::Image | Self::Pipe)
    }

    /// Whether the object is a `cl_mem` or an SVM or USM allocation.
    pub const fn is_memory(self) -> bool {
        self.is_mem_object() || matches!(self, Self::Svm | Self::Usm)
    }
}
