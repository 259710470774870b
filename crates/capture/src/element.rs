//! The scalar types of OpenCL C.

use serde::{Deserialize, Serialize};

/// The type of the numbers in a piece of memory. A vector counts as several of its scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the variants are OpenCL's own names")]
pub enum Element {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

impl Element {
    /// Every type.
    pub const ALL: [Self; 11] = {
        use Element::*;
        [Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong, Half, Float, Double]
    };

    /// Its name in OpenCL C.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 11] = [
            "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float",
            "double",
        ];
        NAMES[self as usize]
    }

    /// Its name in NumPy, without the byte order.
    pub(crate) fn numpy_name(self) -> &'static str {
        ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"][self as usize]
    }

    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Char | Self::Uchar => 1,
            Self::Short | Self::Ushort | Self::Half => 2,
            Self::Int | Self::Uint | Self::Float => 4,
            Self::Long | Self::Ulong | Self::Double => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// The scalar of a type as `clGetKernelArgInfo` spells it, such as `float4*`.
    pub fn of_type(name: &str) -> Option<Self> {
        let name = name.trim_end_matches(['*', ' ']).trim().replace("unsigned ", "u");
        let is_named = |element: &Self| {
            let lanes = name.strip_prefix(element.name());
            lanes.is_some_and(|lanes| ["", "2", "3", "4", "8", "16"].contains(&lanes))
        };
        Self::ALL.into_iter().find(is_named)
    }

    /// The type in which an image of this `cl_channel_type` stores a channel, or a whole pixel if
    /// its channels are packed.
    pub fn of_channel(channel_type: u32) -> Option<Self> {
        const CL_SNORM_INT8: u32 = 0x10D0;
        use Element::*;
        // The order is that of OpenCL's constants: normalised, packed, signed, unsigned, floating.
        let stored = [
            Char, Short, Uchar, Ushort, Ushort, Ushort, Uint, Char, Short, Int, Uchar, Ushort,
            Uint, Half, Float,
        ];
        stored.get(channel_type.checked_sub(CL_SNORM_INT8)? as usize).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_and_pointers_give_their_scalar() {
        let found =
            ["float4*", "uchar *", "unsigned int*", "double", "float5*", "real*", "int32_t*"]
                .map(|name| Element::of_type(name).map(Element::name));
        assert_eq!(
            found,
            [Some("float"), Some("uchar"), Some("uint"), Some("double"), None, None, None]
        );
    }

    #[test]
    fn channels_give_their_storage() {
        let found = [0x10D2, 0x10D9, 0x10DD, 0x10DE, 0].map(Element::of_channel);
        use Element::*;
        assert_eq!(found, [Some(Uchar), Some(Int), Some(Half), Some(Float), None]);
    }
}
