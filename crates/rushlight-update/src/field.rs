//! A kernel's parameters as 32-bit words, so that a host writes what a device reads.

use rushlight::kernels::float::Planes;
use rushlight::kernels::int8::*;
use rushlight::kernels::resample::Filter;
use rushlight::kernels::tiling::ConvTiling;
use rushlight::kernels::{Axis, Clamp, Rescale, Rounding, Scale, Strided, Window};

/// No size, stride or count in a record is larger. A few can be added without overflow.
pub const MOST: usize = 1 << 28;

pub trait Field: Sized {
    /// `None` if the words run out, or hold no such value.
    fn read(words: &mut &[u32]) -> Option<Self>;
    #[cfg_attr(not(feature = "host"), allow(dead_code))]
    fn write(&self, put: &mut dyn FnMut(u32));
}

macro_rules! words {
    ($($type:ty: |$word:ident| $read:expr, |$value:ident| $write:expr;)*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(words: &mut &[u32]) -> Option<Self> {
                let $word = *words.split_off_first()?;
                $read
            }

            fn write(&self, put: &mut dyn FnMut(u32)) {
                let $value = *self;
                put($write)
            }
        }
    )*};
}

words! {
    u32: |word| Some(word), |value| value;
    usize: |word| Some(word as usize).filter(|&size| size <= MOST), |value| value.min(MOST + 1) as u32;
    u8: |word| word.try_into().ok(), |value| value.into();
    i32: |word| Some(word as i32), |value| value as u32;
    i16: |word| (word as i32).try_into().ok(), |value| value as u32;
    i8: |word| (word as i32).try_into().ok(), |value| value as u32;
    f32: |word| Some(f32::from_bits(word)), |value| value.to_bits();
    bool: |word| (word <= 1).then_some(word == 1), |value| value.into();
}

impl Field for u64 {
    fn read(words: &mut &[u32]) -> Option<Self> {
        Some(u64::from(u32::read(words)?) | u64::from(u32::read(words)?) << 32)
    }

    fn write(&self, put: &mut dyn FnMut(u32)) {
        [*self as u32, (self >> 32) as u32].write(put);
    }
}

impl<T: Field> Field for Option<T> {
    fn read(words: &mut &[u32]) -> Option<Self> {
        if bool::read(words)? { T::read(words).map(Some) } else { Some(None) }
    }

    fn write(&self, put: &mut dyn FnMut(u32)) {
        self.is_some().write(put);
        self.iter().for_each(|value| value.write(put));
    }
}

impl<T: Field + Copy, const N: usize> Field for [T; N] {
    fn read(words: &mut &[u32]) -> Option<Self> {
        let mut items = [T::read(words)?; N];
        for item in items.iter_mut().skip(1) {
            *item = T::read(words)?;
        }
        Some(items)
    }

    fn write(&self, put: &mut dyn FnMut(u32)) {
        self.iter().for_each(|item| item.write(put));
    }
}

/// Without the outer axes that it does not use, which are most of it.
impl<const N: usize> Field for Strided<N> {
    fn read(words: &mut &[u32]) -> Option<Self> {
        let (mut walk, rank) = (Self { shape: [1; _], strides: [[1; N]; _] }, usize::read(words)?);
        for (size, strides) in walk.shape.get_mut(..rank)?.iter_mut().zip(&mut walk.strides) {
            (*size, *strides) = (Field::read(words)?, Field::read(words)?);
        }
        Some(walk)
    }

    fn write(&self, put: &mut dyn FnMut(u32)) {
        let axes = || self.shape.into_iter().zip(self.strides);
        let rank = axes().rposition(|axis| axis != (1, [1; N])).map_or(0, |last| last + 1);
        rank.write(put);
        for (size, strides) in axes().take(rank) {
            size.write(put);
            strides.write(put);
        }
    }
}

macro_rules! choices {
    ($($type:ident { $($variant:ident = $code:literal),* })*) => {
        words! {$(
            $type: |word| match word { $($code => Some(Self::$variant),)* _ => None },
                |value| match value { $(Self::$variant => $code,)* };
        )*}
    };
}

choices! {
    Combine { Sum = 0, Difference = 1, Product = 2 }
    Filter { Bilinear = 0, SmoothBilinear = 1, SmoothBicubic = 2 }
    Rounding { Rectified = 0, Signed = 1, Once = 2, General = 3, GeneralOnce = 4 }
    Second { EveryValue = 0, OneRow = 1, OneForEachRow = 2, OneValue = 3 }
    WeightLayout { Exported = 0, Packed = 1 }
}

/// The order of the fields here is the format. A new field fails to compile until it is listed.
macro_rules! structures {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Field for $type {
            #[inline]
            fn read(words: &mut &[u32]) -> Option<Self> {
                Some(Self { $($field: Field::read(words)?),* })
            }

            fn write(&self, put: &mut dyn FnMut(u32)) {
                $(Field::write(&self.$field, put);)*
            }
        }
    )*};
}
pub(crate) use structures;

structures! {
    Addend { zero_point, scale }
    Axis { input, output, kernel, stride, dilation, padding }
    Clamp { min, max }
    ConvTiling { pixels, gathered, staging_bytes }
    Matrix { inputs, outputs, layout }
    Pairing { elements, period }
    Planes { batch, channel, y, x }
    Rescale { zero_point, clamp, rounding }
    Scale { multiplier, shift }
    Widening { zero_point, scale }
    Window { batches, y, x }
}
