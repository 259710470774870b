//! Version 1.0 of NumPy's `.npy` format, for flat little-endian arrays.

use crate::Element;

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// NumPy pads its headers to a multiple of this.
const ALIGNMENT: usize = 64;

/// The header for this many bytes of data. They are declared as `uchar` if the type is unknown or
/// does not divide them.
pub(crate) fn header(bytes: usize, element: Option<Element>) -> Vec<u8> {
    let element = element.filter(|it| bytes.is_multiple_of(it.bytes())).unwrap_or(Element::Uchar);
    let (name, length) = (element.numpy_name(), bytes / element.bytes());
    let text = format!("{{'descr': '<{name}', 'fortran_order': False, 'shape': ({length},), }}");
    let fixed = MAGIC.len() + size_of::<u16>();
    let padded = (fixed + text.len() + 1).next_multiple_of(ALIGNMENT) - fixed;
    let text = format!("{text:0$}\n", padded - 1);
    [MAGIC, &(padded as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// The data that follows a file's header.
pub(crate) fn data(file: &[u8]) -> Option<&[u8]> {
    let (length, rest) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
    rest.get(u16::from_le_bytes(*length).into()..)
}
