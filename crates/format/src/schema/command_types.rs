//! What a command is, and what became of it.

use super::Category;
use clprof_api::named;

named! {
    /// What a command does. Kernels come first, then transfers, then the rest.
    #[derive(Default)]
    CommandType {
        #[default]
        Kernel = "kernel",
        NativeKernel = "native_kernel",
        CommandBuffer = "command_buffer",
        GenerateMipmap = "generate_mipmap_img",
        /// The command of a function that clprof does not know. It may do any work, and has no time.
        Untraced = "untraced_command",
        ReadBuffer = "read_buffer",
        WriteBuffer = "write_buffer",
        CopyBuffer = "copy_buffer",
        FillBuffer = "fill_buffer",
        MapBuffer = "map_buffer",
        ReadBufferRect = "read_buffer_rect",
        WriteBufferRect = "write_buffer_rect",
        CopyBufferRect = "copy_buffer_rect",
        ReadImage = "read_image",
        WriteImage = "write_image",
        CopyImage = "copy_image",
        FillImage = "fill_image",
        MapImage = "map_image",
        CopyImageToBuffer = "copy_image_to_buffer",
        CopyBufferToImage = "copy_buffer_to_image",
        UnmapMemObject = "unmap_mem_object",
        MigrateMemObjects = "migrate_mem_objects",
        SvmMemcpy = "svm_memcpy",
        SvmMemfill = "svm_memfill",
        SvmMap = "svm_map",
        SvmUnmap = "svm_unmap",
        SvmMigrateMem = "svm_migrate_mem",
        MemcpyIntel = "memcpy_intel",
        MemfillIntel = "memfill_intel",
        MigratememIntel = "migratemem_intel",
        ReadHostPipe = "read_host_pipe_intel",
        WriteHostPipe = "write_host_pipe_intel",
        Marker = "marker",
        Barrier = "barrier",
        WaitForEvents = "wait_for_events",
        SvmFree = "svm_free",
        MemadviseIntel = "memadvise_intel",
        SemaphoreWait = "semaphore_wait_khr",
        SemaphoreSignal = "semaphore_signal_khr",
        AcquireGl = "acquire_gl_objects",
        ReleaseGl = "release_gl_objects",
        AcquireEgl = "acquire_egl_objects_khr",
        ReleaseEgl = "release_egl_objects_khr",
        AcquireExternal = "acquire_external_mem_objects_khr",
        ReleaseExternal = "release_external_mem_objects_khr",
        AcquireD3d10 = "acquire_d3d10_objects_khr",
        ReleaseD3d10 = "release_d3d10_objects_khr",
        AcquireD3d11 = "acquire_d3d11_objects_khr",
        ReleaseD3d11 = "release_d3d11_objects_khr",
        AcquireDx9 = "acquire_dx9_media_surfaces_khr",
        ReleaseDx9 = "release_dx9_media_surfaces_khr",
        AcquireVaApi = "acquire_va_api_media_surfaces_intel",
        ReleaseVaApi = "release_va_api_media_surfaces_intel",
        AcquireGralloc = "acquire_gralloc_objects_img",
        ReleaseGralloc = "release_gralloc_objects_img",
    }
}

impl CommandType {
    /// The class that commands of this type belong to.
    #[inline]
    pub fn class(self) -> Class {
        if self < Self::ReadBuffer {
            Class::Kernel
        } else if self < Self::Marker {
            Class::Transfer
        } else {
            Class::Sync
        }
    }

    /// The category of a command that was timed.
    #[inline]
    pub fn category(self) -> Category {
        match self.class() {
            Class::Kernel => Category::Kernel,
            Class::Transfer => Category::Transfer,
            Class::Sync => Category::Sync,
        }
    }
}

named! {
    /// Whether a command computes, moves data, or only orders other commands.
    #[derive(Default)]
    Class {
        #[default]
        Kernel = "kernel",
        Transfer = "transfer",
        Sync = "sync",
    }
}

named! {
    /// The outcome of a command. Only a timed one has a duration and a start on the device; any
    /// other is placed at the end of its call.
    #[derive(Default)]
    State {
        #[default]
        Timed = "timed",
        Untimed = "untimed",
        Failed = "failed",
        Invalid = "invalid",
        Unfinished = "unfinished",
    }
}

named! {
    /// The source and destination of a transfer.
    Direction {
        HostToDevice = "host_to_device",
        DeviceToHost = "device_to_host",
        DeviceToDevice = "device_to_device",
        HostToHost = "host_to_host",
    }
}
