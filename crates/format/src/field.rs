//! The fields of a protobuf message.

/// The error for bytes that are not a valid protobuf message of the expected type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// A field's value as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire<'a> {
    /// An integer, enum or boolean.
    Varint(u64),
    /// A `fixed64` or the bits of a `double`.
    Fixed64(u64),
    /// A string, bytes or a message.
    Bytes(&'a [u8]),
    /// A `fixed32` or the bits of a `float`.
    Fixed32(u32),
}

/// One field of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// Its number.
    pub number: u32,
    /// Its value.
    pub value: Wire<'a>,
}

/// Iterates over a message's fields. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Starts at the first field of `message`.
    pub fn new(message: &'a [u8]) -> Self {
        Self(message)
    }

    /// The bytes that have not been read. Comparing them before and after `next` gives a field's
    /// bytes.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// Takes the next field if it is the integer `number`. Where the usual order of fields is known,
    /// this is several times as fast as iterating and matching.
    #[inline(always)]
    pub(crate) fn next_if_varint(&mut self, number: u32) -> Option<u64> {
        if let Some((value, rest)) = self.short_field(number << 3) {
            self.0 = rest;
            return Some(value.into());
        }
        let mut rest = self.after_key(number << 3)?;
        let value = varint(&mut rest)?;
        self.0 = rest;
        Some(value)
    }

    /// Takes the next field if it is the `fixed64` `number`.
    #[inline(always)]
    pub(crate) fn next_if_fixed64(&mut self, number: u32) -> Option<u64> {
        let (bytes, rest) = self.after_key(number << 3 | 1)?.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bytes))
    }

    /// Takes the next field if it is the string or message `number`.
    #[inline(always)]
    pub(crate) fn next_if_bytes(&mut self, number: u32) -> Option<&'a [u8]> {
        let (length, rest) = match self.short_field(number << 3 | 2) {
            Some((length, rest)) => (length.into(), rest),
            None => {
                let mut rest = self.after_key(number << 3 | 2)?;
                (usize::try_from(varint(&mut rest)?).ok()?, rest)
            }
        };
        let (bytes, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(bytes)
    }

    /// If `key` and a varint take one byte each, that varint and what follows it. One comparison
    /// checks both bytes.
    #[inline(always)]
    fn short_field(&self, key: u32) -> Option<(u8, &'a [u8])> {
        let (&bytes, rest) = self.0.split_first_chunk().filter(|_| key < 0x80)?;
        (u32::from(u16::from_le_bytes(bytes) & 0x80ff) == key).then_some((bytes[1], rest))
    }

    /// What follows the next key, if that is `key` in one or two bytes.
    #[inline(always)]
    fn after_key(&self, key: u32) -> Option<&'a [u8]> {
        match (key, self.0) {
            (..0x80, [byte, rest @ ..]) if u32::from(*byte) == key => Some(rest),
            (0x80..0x4000, [low, high, rest @ ..])
                if [*low, *high] == [key as u8 | 0x80, (key >> 7) as u8] =>
            {
                Some(rest)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn field(&mut self) -> Option<Field<'a>> {
        let key = varint(&mut self.0)?;
        let value = match key & 7 {
            0 => Wire::Varint(varint(&mut self.0)?),
            1 => Wire::Fixed64(u64::from_le_bytes(self.take()?)),
            2 => {
                let length = usize::try_from(varint(&mut self.0)?).ok()?;
                Wire::Bytes(self.0.split_off(..length)?)
            }
            5 => Wire::Fixed32(u32::from_le_bytes(self.take()?)),
            _ => return None,
        };
        Some(Field { number: u32::try_from(key >> 3).ok().filter(|&number| number > 0)?, value })
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Malformed>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let field = self.field();
        if field.is_none() {
            self.0 = &[];
        }
        Some(field.ok_or(Malformed))
    }
}

/// The most bytes that a varint takes.
pub(crate) const MAX_VARINT: usize = 10;

/// Takes a varint off the front of `bytes`.
#[inline(always)]
pub(crate) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    if let [byte @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some(u64::from(*byte));
    }
    if let [low, high @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some(u64::from(low & 0x7f) | u64::from(*high) << 7);
    }
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(MAX_VARINT).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some(value);
        }
    }
    None
}
