//! Copies a protobuf message while changing some of its fields.

use crate::read::{Fields, Malformed, Wire};
use crate::wire::Message;

/// What to do with a field while copying.
pub enum Edit {
    Keep,
    /// Write the field with this value, in the same wire type.
    Number(u64),
    /// Leave the field out, because the callback has already written its replacement.
    Done,
}

pub type Edited = Result<Edit, Malformed>;

/// Appends the fields of `from`, offering each to `edit` first.
pub fn copy(
    out: &mut Vec<u8>,
    from: &[u8],
    mut edit: impl FnMut(&mut Vec<u8>, u32, Wire) -> Edited,
) -> Result<(), Malformed> {
    let (mut fields, mut rest) = (Fields::new(from), from);
    while let Some(field) = fields.next().transpose()? {
        match (edit(out, field.number, field.value)?, field.value) {
            (Edit::Keep, _) => out.extend(&rest[..rest.len() - fields.rest().len()]),
            (Edit::Number(new), Wire::Fixed64(_)) => out.fixed(field.number, new),
            (Edit::Number(new), _) => out.number(field.number, new),
            (Edit::Done, _) => {}
        }
        rest = fields.rest();
    }
    Ok(())
}

/// As [`copy`], for the message in a field.
pub fn nested(
    out: &mut Vec<u8>,
    field: u32,
    from: &[u8],
    edit: impl FnMut(&mut Vec<u8>, u32, Wire) -> Edited,
) -> Edited {
    let open = out.open(field);
    copy(out, from, edit)?;
    out.close(open);
    Ok(Edit::Done)
}

/// The first field of this number.
pub fn find(message: &[u8], number: u32) -> Option<Wire<'_>> {
    let mut fields = Fields::new(message).map_while(Result::ok);
    fields.find(|field| field.number == number).map(|field| field.value)
}
