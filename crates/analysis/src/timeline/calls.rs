//! What each call means for the timeline, and what a thread's last calls say about its next one.

use clprof_format::read::Call;

/// What a function does, as far as the timeline cares.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It builds, compiles or links a program.
    Build,
    /// It asks about a program. A driver may have to compile before it can give the binaries.
    QueryProgram,
    Launch,
    Finish,
    WaitForEvents,
    /// It enqueues a command that may bring data to the host.
    Read,
    /// It asks how long a command took, which the host can only do after a wait.
    Profile,
    Other,
}

impl Role {
    pub fn of(function: &str) -> Self {
        match function {
            "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => Self::Build,
            "clGetProgramInfo" => Self::QueryProgram,
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => Self::Launch,
            "clFinish" => Self::Finish,
            "clWaitForEvents" => Self::WaitForEvents,
            "clGetEventProfilingInfo" => Self::Profile,
            "clEnqueueReadBuffer"
            | "clEnqueueReadBufferRect"
            | "clEnqueueReadImage"
            | "clEnqueueMapBuffer"
            | "clEnqueueMapImage"
            | "clEnqueueSVMMap"
            | "clEnqueueSVMMemcpy"
            | "clEnqueueMemcpyINTEL" => Self::Read,
            _ => Self::Other,
        }
    }

    #[inline]
    pub fn waits(self) -> bool {
        matches!(self, Self::Finish | Self::WaitForEvents)
    }
}

/// What a thread last did to its queues. It tells a needless wait from one for a result.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LastActivity {
    #[default]
    Other,
    /// It launched one kernel, which has this command id.
    OneLaunch(u64),
    MoreLaunches,
    /// It launched one kernel and waited for it, without asking for any result.
    WaitedForOne,
    /// It asked for data, so it has a reason for its next wait.
    Reading,
}

impl LastActivity {
    /// The state after one more call that enqueues, waits or asks for a command's time.
    #[inline]
    pub fn after(self, role: Role, call: &Call) -> Self {
        // `clFinish` names no events, and neither does any wait in a trace of format 1.
        let awaits = |launch| call.events.is_empty() || call.events.iter().any(|id| id == launch);
        match (self, role) {
            (Self::Reading, _) | (_, Role::Read) if !role.waits() => Self::Reading,
            (Self::OneLaunch(_) | Self::MoreLaunches, Role::Launch) => Self::MoreLaunches,
            (_, Role::Launch) => Self::OneLaunch(call.command.unwrap_or(0)),
            (Self::OneLaunch(launch), _) if role.waits() && awaits(launch) => Self::WaitedForOne,
            (Self::WaitedForOne, _) if role.waits() => Self::WaitedForOne,
            _ => Self::Other,
        }
    }
}
