//! Where each version of CPython keeps what is read, as byte offsets from its own headers.
//!
//! They hold for the usual builds on 64-bit processors. Builds without the GIL, or with
//! `Py_TRACE_REFS`, have another object header, by which they are recognised and refused.

use super::lines::LineTable;

/// Of every object: `ob_type`; and of bytes and strings, their length.
pub const OBJECT_TYPE: usize = 8;
pub const LENGTH: usize = 16;
/// `PyBytesObject.ob_sval`
pub const BYTES_DATA: usize = 32;
/// `PyASCIIObject.state`
pub const STRING_STATE: usize = 32;
/// `PyTypeObject.tp_basicsize`
pub const TYPE_SIZE: usize = 32;
/// `PyThreadState.next`
pub const NEXT_THREAD: usize = 8;

#[derive(Clone, Copy)]
pub struct Layout {
    pub thread: ThreadLayout,
    pub frame: FrameLayout,
    pub code: CodeLayout,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`, after which the characters follow.
    pub ascii_data: usize,
    pub compact_data: usize,
}

/// `PyThreadState`
#[derive(Clone, Copy)]
pub struct ThreadLayout {
    /// The innermost frame, or the `_PyCFrame` that holds it.
    pub frame: usize,
    /// `_PyCFrame.current_frame`, where there is such a step.
    pub through_c_frame: Option<usize>,
    /// `thread_id`, which is the `pthread_t`.
    pub pthread: usize,
    /// `native_thread_id`
    pub kernel_id: Option<usize>,
}

/// `PyFrameObject`, or from 3.11 on `_PyInterpreterFrame`.
#[derive(Clone, Copy)]
pub struct FrameLayout {
    pub caller: usize,
    pub code: usize,
    pub instruction: Instruction,
    pub entry: Entry,
}

/// How a frame tells the instruction that it is at.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// `f_lasti`, which counts units of this many bytes.
    Index { field: usize, unit: usize },
    /// A pointer into `co_code_adaptive`. Before `_co_firsttraceable` the frame is not yet set up.
    Pointer { field: usize, bytecode: usize, first_traceable: usize },
}

/// How to tell which native call of the interpreter's loop runs a frame.
#[derive(Clone, Copy)]
pub enum Entry {
    /// Each frame has a call of its own.
    EveryFrame,
    /// `is_entry` marks a call's first frame, and each call has a `_PyCFrame` on the native stack.
    Flag { field: usize, previous_c_frame: usize },
    /// Each call puts a frame without code on the native stack, whose `owner` is at least this.
    Shim { field: usize, least_owner: u8 },
}

/// `PyCodeObject`
#[derive(Clone, Copy)]
pub struct CodeLayout {
    pub file: usize,
    /// `co_qualname`, or before 3.11 `co_name`.
    pub name: usize,
    pub first_line: usize,
    pub line_table: usize,
    pub line_format: LineTable,
}

const V3_9: Layout = Layout {
    thread: ThreadLayout { frame: 24, through_c_frame: None, pthread: 176, kernel_id: None },
    frame: FrameLayout {
        caller: 24,
        code: 32,
        instruction: Instruction::Index { field: 104, unit: 1 },
        entry: Entry::EveryFrame,
    },
    code: CodeLayout {
        file: 104,
        name: 112,
        first_line: 40,
        line_table: 120,
        line_format: LineTable::Starts,
    },
    ascii_data: 48,
    compact_data: 72,
};

const V3_10: Layout = Layout {
    frame: FrameLayout { instruction: Instruction::Index { field: 96, unit: 2 }, ..V3_9.frame },
    code: CodeLayout { line_format: LineTable::Ranges, ..V3_9.code },
    ..V3_9
};

const V3_11: Layout = Layout {
    thread: ThreadLayout {
        frame: 56,
        through_c_frame: Some(8),
        pthread: 152,
        kernel_id: Some(160),
    },
    frame: FrameLayout {
        caller: 48,
        code: 32,
        instruction: Instruction::Pointer { field: 56, bytecode: 184, first_traceable: 168 },
        entry: Entry::Flag { field: 68, previous_c_frame: 16 },
    },
    code: CodeLayout {
        file: 112,
        name: 128,
        first_line: 72,
        line_table: 136,
        line_format: LineTable::Locations,
    },
    ..V3_10
};

const V3_12: Layout = Layout {
    thread: ThreadLayout {
        frame: 56,
        through_c_frame: Some(0),
        pthread: 136,
        kernel_id: Some(144),
    },
    frame: FrameLayout {
        caller: 8,
        code: 0,
        instruction: Instruction::Pointer { field: 56, bytecode: 192, first_traceable: 176 },
        entry: Entry::Shim { field: 70, least_owner: 3 },
    },
    code: CodeLayout { first_line: 68, ..V3_11.code },
    ascii_data: 40,
    compact_data: 56,
};

const V3_13: Layout = Layout {
    thread: ThreadLayout { frame: 72, through_c_frame: None, pthread: 152, kernel_id: Some(160) },
    frame: FrameLayout {
        instruction: Instruction::Pointer { field: 56, bytecode: 200, first_traceable: 184 },
        ..V3_12.frame
    },
    ..V3_12
};

const V3_14: Layout = Layout {
    frame: FrameLayout {
        instruction: Instruction::Pointer { field: 56, bytecode: 208, first_traceable: 192 },
        entry: Entry::Shim { field: 74, least_owner: 3 },
        ..V3_13.frame
    },
    ..V3_13
};

impl Layout {
    /// The layout of a version such as `3.12.1`. Alphas and betas have none, as theirs may differ.
    pub fn of(version: &str) -> Option<Self> {
        let (minor, patch) = version.strip_prefix("3.")?.split_once('.')?;
        let layouts = [V3_9, V3_10, V3_11, V3_12, V3_13, V3_14];
        let layout = layouts.get(minor.parse::<usize>().ok()?.checked_sub(9)?)?;
        (usize::BITS == 64 && !patch.contains(['a', 'b'])).then_some(*layout)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_released_versions_from_3_9_to_3_14_are_known() {
        for version in ["3.9.0", "3.12.1+", "3.13.0rc2", "3.14.8"] {
            assert!(super::Layout::of(version).is_some(), "{version}");
        }
        for version in ["2.7.18", "3.8.18", "3.14.0b1", "3.15.0", "4.9.0", "3", ""] {
            assert!(super::Layout::of(version).is_none(), "{version}");
        }
    }
}
