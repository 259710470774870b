//! The fields of one machine instruction.

/// The bytes of every instruction.
pub const SIZE: u64 = 16;
/// The number of the predicate that is always true.
const TRUE: u128 = 7;
/// The number of the register that is always zero.
const ZERO: u128 = 255;

/// One instruction of a GPU of some architecture.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    bits: u128,
    architecture: u32,
}

/// What an instruction does, as far as a profile needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Arithmetic in half precision.
    Half,
    /// Arithmetic in single precision, and the special functions.
    Single,
    /// Arithmetic in double precision.
    Double,
    /// Integer and bitwise arithmetic.
    Integer,
    /// A conversion between types of number.
    Conversion,
    /// An access to global memory, or through a pointer that may point anywhere.
    GlobalMemory,
    /// An access to private memory that is not in registers. CUDA calls that memory local.
    PrivateMemory,
    /// An access to OpenCL's local memory. CUDA calls that memory shared.
    LocalMemory,
    /// An access to an image.
    Image,
    /// A barrier.
    Barrier,
    /// A memory fence.
    Fence,
    /// A jump to a fixed place, which may be conditional.
    Branch,
    /// A call.
    Call,
    /// A return from a function, or the end of a work-item.
    Return,
    /// Other control flow, such as where work-items meet again.
    Control,
    /// Moves, loads of constants, and the rest.
    Other,
}

impl Instruction {
    /// `architecture` is the compute capability as one number, such as 90.
    pub fn new(bytes: [u8; SIZE as usize], architecture: u32) -> Self {
        Self { bits: u128::from_le_bytes(bytes), architecture }
    }

    fn field(self, first: u32, width: u32) -> u128 {
        self.bits >> first & ((1 << width) - 1)
    }

    /// The opcode, without the three bits that give the form of its operands.
    fn opcode(self) -> u128 {
        self.field(0, 9)
    }

    /// What it does.
    pub fn kind(self) -> Kind {
        match self.opcode() {
            0x035 if self.architecture >= 100 => Kind::Integer,
            // A multiplication of zero is how the assembler moves a constant on an idle unit.
            0x031 | 0x035 if self.field(24, 8) == ZERO => Kind::Other,
            0x030..=0x035 | 0x040 => Kind::Half,
            0x008..=0x00b | 0x020..=0x023 | 0x102 | 0x108 => Kind::Single,
            0x028..=0x02b => Kind::Double,
            0x00c | 0x00f..=0x015 | 0x017 | 0x019..=0x01b | 0x024..=0x027 | 0x036 | 0x046 => {
                Kind::Integer
            }
            0x048 | 0x100 | 0x101 | 0x109 => Kind::Integer,
            0x038 | 0x039 | 0x03e | 0x043 | 0x045 | 0x104..=0x107 | 0x110..=0x113 => {
                Kind::Conversion
            }
            0x180 | 0x181 | 0x185 | 0x186 | 0x18a | 0x18b | 0x18e | 0x1a3 | 0x1a6 | 0x1a8
            | 0x1a9 => Kind::GlobalMemory,
            0x183 | 0x187 => Kind::PrivateMemory,
            0x184 | 0x188 | 0x18c | 0x18d => Kind::LocalMemory,
            0x160..=0x170 | 0x193..=0x1a0 => Kind::Image,
            0x11d => Kind::Barrier,
            0x192 => Kind::Fence,
            0x147 => Kind::Branch,
            0x143 | 0x144 => Kind::Call,
            0x14d | 0x150 => Kind::Return,
            0x141..=0x15f => Kind::Control,
            _ => Kind::Other,
        }
    }

    /// Whether it writes to global or private memory, or to an image, and gives no result.
    pub fn is_store(self) -> bool {
        matches!(self.opcode(), 0x185..=0x187 | 0x18e | 0x19b..=0x19e | 0x1a6)
    }

    /// The floating-point operations that it does for one work-item.
    pub fn flops(self) -> u64 {
        match self.opcode() {
            0x020 | 0x021 | 0x028 | 0x029 => 1,
            0x023 | 0x02b => 2,
            _ => 0,
        }
    }

    /// Where a branch, or a call within the kernel's own code, leads when it lies at `offset`.
    pub fn target(self, offset: u64) -> Option<u64> {
        if !matches!(self.opcode(), 0x144 | 0x147) {
            return None;
        }
        let high = (self.field(34, 48) as i64) << 16 >> 16;
        let words =
            if self.architecture >= 90 { high << 8 | self.field(16, 8) as i64 } else { high };
        (offset + SIZE).checked_add_signed(words.checked_mul(4)?)
    }

    /// Whether the next instruction can follow it.
    pub fn falls_through(self) -> bool {
        let is_unguarded = self.field(12, 4) == TRUE && self.field(87, 4) == TRUE;
        match self.kind() {
            // A branch can also depend on a uniform predicate, or on whether the warp is together.
            Kind::Branch => !is_unguarded || self.field(91, 1) != 0 || self.field(32, 2) != 0,
            Kind::Return => !is_unguarded,
            _ => true,
        }
    }

    /// The scoreboards that it holds until it has read its operands or written its result, as a mask.
    pub fn holds(self) -> u8 {
        const NONE: u128 = 7;
        let mask =
            |first| Some(self.field(first, 3)).filter(|&it| it != NONE).map_or(0, |it| 1 << it);
        mask(110) | mask(113)
    }

    /// The scoreboards that must be free before it starts, as a mask.
    pub fn awaits(self) -> u8 {
        self.field(116, 6) as u8
    }

    /// The scoreboard, as a mask, of whose holders it awaits all but the last few.
    pub fn awaits_in_part(self) -> u8 {
        if self.opcode() == 0x11a { 1 << self.field(44, 3) } else { 0 }
    }
}
