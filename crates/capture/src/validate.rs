//! Checks that a manifest is consistent, so that its users can index its lists without checks of
//! their own.

use crate::{Allocation, Argument, Form, Manifest, Program, Shape, Value};

/// Gives the first contradiction in words.
pub(crate) fn check(manifest: &Manifest) -> Result<(), String> {
    require(!manifest.kernel.is_empty() && !manifest.kernel.contains('\0'), "bad kernel name")?;
    shape(&manifest.shape)?;
    require(!manifest.programs.is_empty(), "it has no program")?;
    for (index, it) in manifest.programs.iter().enumerate() {
        program(index, it).map_err(|why| format!("program {index} {why}"))?;
    }
    let includes = manifest.programs.iter().map(|program| &program.includes);
    let includes = includes.chain(manifest.headers.iter().map(|header| &header.includes));
    let mut included = includes.flat_map(|includes| includes.values());
    require(included.all(|&header| header < manifest.headers.len()), "a header is missing")?;
    let mut is_used = vec![false; manifest.memories.len()];
    for (index, it) in manifest.arguments.iter().enumerate() {
        argument(manifest, it).map_err(|why| format!("argument {index} {why}"))?;
        it.value.memory().into_iter().for_each(|memory| is_used[memory] = true);
    }
    require(!is_used.contains(&false), "it has memory that no argument uses")
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn shape(Shape { global, local, offset }: &Shape) -> Result<(), String> {
    require((1..=3).contains(&global.len()), "the global size must have 1 to 3 dimensions")?;
    let agree = [local, offset].into_iter().flatten().all(|sizes| sizes.len() == global.len());
    require(agree, "the sizes of the launch differ in their dimensions")?;
    let is_countable = |sizes: &Vec<u64>| {
        sizes.iter().try_fold(1_u64, |items, &size| items.checked_mul(size)) > Some(0)
    };
    require(local.iter().chain([global]).all(is_countable), "a work size is zero or oversized")
}

fn program(index: usize, program: &Program) -> Result<(), String> {
    require(!program.options.contains('\0'), "has a zero byte in its options")?;
    require(program.inputs.iter().all(|&input| input < index), "links one that is not before it")?;
    require(program.inputs.is_empty() != (program.form == Form::Link), "has the wrong inputs")
}

fn argument(manifest: &Manifest, argument: &Argument) -> Result<(), String> {
    let Some(index) = argument.value.memory() else { return Ok(()) };
    let memory = manifest.memories.get(index).ok_or("uses memory that is missing")?;
    let within = |offset: u64, bytes: u64| {
        let fits = offset.checked_add(bytes).is_some_and(|end| end <= memory.bytes);
        require(fits && bytes > 0, "lies outside its memory")
    };
    match (&argument.value, memory.allocation) {
        (&Value::Buffer { offset, bytes, .. }, Allocation::Buffer { .. }) => within(offset, bytes),
        (&Value::Pointer { offset, .. }, kind) if kind.is_addressed() => within(offset, 1),
        (&Value::Image { offset, bytes, image, .. }, kind) if !kind.is_addressed() => {
            within(offset, bytes)?;
            let packed = image.packed_bytes().filter(|&packed| packed > 0);
            let fits = match kind {
                Allocation::Image { .. } => packed == Some(memory.bytes),
                _ => packed.is_some_and(|packed| packed <= bytes),
            };
            require(fits, "is an image of another size than its memory")
        }
        _ => Err("uses memory of the wrong kind".to_owned()),
    }
}
