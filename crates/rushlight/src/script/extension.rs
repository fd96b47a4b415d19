//! Operators and delegates that the application supplies.

use core::ops::{Deref, Range};

use rushlight_kernels::MAX_RANK;

use crate::lower::{Arguments, Id, Lowered, Problem, Shape, Value, require};
use crate::{Buffer, Space, TensorInfo};

/// Returns zero, or an error code of the application's own.
pub type ExtensionFn = extern "C" fn(&mut Invocation) -> i32;

#[derive(Clone, Copy)]
pub struct Extension<'a> {
    /// An operator with its overload, such as `my::scale.out`, or a delegate's backend.
    pub name: &'a str,
    pub run: ExtensionFn,
}

/// Defines an [`ExtensionFn`] under the symbol that a baked model calls: `rushlight_extension_`, then
/// the extension's name with an underscore for each run of other characters than letters and digits.
///
/// ```
/// rushlight::extension!(rushlight_extension_my_negate_out, |call| {
///     call.resize(1, call.info(0)?.shape())?;
///     let ([input], [out]) = call.tensors([0], [1])?;
///     out.iter_mut().zip(input).for_each(|(out, byte)| *out = byte.wrapping_neg());
///     Ok(())
/// });
/// ```
#[macro_export]
macro_rules! extension {
    ($symbol:ident, $body:expr) => {
        #[allow(non_snake_case)]
        #[unsafe(no_mangle)]
        pub extern "C" fn $symbol(call: &mut $crate::Invocation) -> i32 {
            let body: fn(&mut $crate::Invocation) -> Result<(), $crate::Problem> = $body;
            let result = body(call);
            call.status(result)
        }
    };
}

/// One call of an extension. An operator's arguments are those of its schema, outputs included, then
/// its result. A delegate's are its inputs, then its outputs.
pub struct Invocation<'a> {
    arguments: Arguments<'a>,
    details: &'a [Id],
    arena: &'a mut [u8],
    problem: Option<Problem>,
}

impl<'a> Deref for Invocation<'a> {
    type Target = Arguments<'a>;

    fn deref(&self) -> &Self::Target {
        &self.arguments
    }
}

type Tensors<'t, const INPUTS: usize, const OUTPUTS: usize> = ([&'t [u8]; INPUTS], [&'t mut [u8]; OUTPUTS]);

impl<'a> Invocation<'a> {
    pub(super) fn new(arguments: Arguments<'a>, details: &'a [Id], arena: &'a mut [u8]) -> Self {
        Self { arguments, details, arena, problem: None }
    }

    pub(super) fn call(&mut self, run: ExtensionFn) -> Lowered {
        match run(self) {
            0 => Ok(()),
            code => Err(self.problem.filter(|_| code == -1).unwrap_or(Problem::Extension(code))),
        }
    }

    /// What an extension returns for `result`. A problem's text then reaches the model's caller.
    pub fn status(&mut self, result: Lowered) -> i32 {
        self.problem = result.err();
        -i32::from(result.is_err())
    }

    fn detail(&self, index: usize) -> Option<&'a [u8]> {
        let Ok(Value::Text(buffer)) = self.values.get(*self.details.get(index)?) else { return None };
        buffer.within(self.constants)
    }

    /// What a delegate's compiler wrote.
    pub fn payload(&self) -> &'a [u8] {
        self.detail(0).unwrap_or_default()
    }

    /// An option that a delegate was compiled with.
    pub fn compile_spec(&self, key: &[u8]) -> Option<&'a [u8]> {
        self.detail((1..self.details.len()).step_by(2).find(|&index| self.detail(index) == Some(key))? + 1)
    }

    /// A tensor argument, in the shape that it has now.
    pub fn info(&self, index: usize) -> Result<TensorInfo, Problem> {
        let view = self.tensor(index)?;
        Ok(TensorInfo::new(view.dtype, &view.sizes.map(|size| size as u32)[..view.rank], &view.order(), None))
    }

    /// Sets an output's shape. A dynamic output that is not resized has its largest shape, or its last.
    pub fn resize(&mut self, index: usize, shape: &[u32]) -> Lowered {
        let shape: Shape = shape.iter().take(MAX_RANK).map(|&size| size as usize).collect();
        self.arguments.values.resize(self.id(index)?, &shape).map(drop)
    }

    /// The bytes of some tensor arguments to read and of others to write, each in its dim order.
    pub fn tensors<const INPUTS: usize, const OUTPUTS: usize>(
        &mut self,
        inputs: [usize; INPUTS],
        outputs: [usize; OUTPUTS],
    ) -> Result<Tensors<'_, INPUTS, OUTPUTS>, Problem> {
        const OVERLAP: &str = "an output shares its memory with another tensor";
        let mut sources = [Buffer::NONE; INPUTS];
        for (source, index) in sources.iter_mut().zip(inputs) {
            *source = self.aligned(index)?;
        }
        let mut places = outputs.map(|_| (0..0, 0));
        for (slot, (place, index)) in places.iter_mut().zip(outputs).enumerate() {
            let buffer = self.tensor(index)?.buffer;
            require(buffer.space == Space::Arena || buffer.len == 0, "it writes to a constant")?;
            *place = (buffer.span(), slot);
        }
        places.sort_unstable_by_key(|(span, _)| (span.start, span.end));

        // Each output is cut from the arena in turn, and the inputs lie in what is left between them.
        let (mut written, mut gaps) =
            (outputs.map(|_| <&mut [u8]>::default()), outputs.map(|_| (0, &[][..])));
        let (mut rest, mut start) = (&mut *self.arena, 0);
        for ((span, slot), gap) in places.into_iter().zip(&mut gaps) {
            *gap = (start, rest.split_off_mut(..span.start.wrapping_sub(start)).ok_or(OVERLAP)?);
            (written[slot], start) = (rest.split_off_mut(..span.len()).ok_or(OVERLAP)?, span.end);
        }
        let (mut read, last) = ([&[][..]; INPUTS], (start, &*rest));
        for (bytes, buffer) in read.iter_mut().zip(sources) {
            let Range { start, end } = buffer.span();
            let in_arena = gaps
                .into_iter()
                .chain([last])
                .find_map(|(at, gap)| gap.get(start.checked_sub(at)?..end - at));
            *bytes = buffer.within(self.arguments.constants).or(in_arena).ok_or(OVERLAP)?;
        }
        Ok((read, written))
    }

    /// For C, which holds several at once: the start of a tensor argument.
    pub fn address(&mut self, index: usize) -> Result<*mut u8, Problem> {
        let buffer = self.aligned(index)?;
        let constant = buffer.within(self.constants).map(|bytes| bytes.as_ptr().cast_mut());
        Ok(constant.unwrap_or(self.arena.as_mut_ptr().wrapping_add(buffer.span().start)))
    }

    fn aligned(&self, index: usize) -> Result<Buffer, Problem> {
        let buffer = self.tensor(index)?.buffer;
        require(
            !matches!(buffer.space, Space::Misaligned(_)),
            "a constant is misaligned; place the file at a multiple of 4",
        )?;
        Ok(buffer)
    }
}
