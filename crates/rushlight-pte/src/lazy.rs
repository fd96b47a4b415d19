//! Declares FlatBuffers tables whose fields are checked as they are read.
//!
//! A method has twenty values for each instruction, and verifying all those beforehand would take a device longer than
//! all the rest of loading. Nothing here trusts the file.
#![allow(unsafe_code)]

use flatbuffers::{EndianScalar, Vector};

use crate::{Error, Program};

/// A field lies outside the file, or is not of its type.
pub struct Damaged;

impl From<Damaged> for Error {
    fn from(_: Damaged) -> Self {
        Self::Corrupt("one of its values or instructions is damaged")
    }
}

/// What a field can hold.
pub trait Read<'a>: Sized {
    fn read(file: &'a [u8], position: usize) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Read<'_> for $number {
            #[inline(always)]
            fn read(file: &[u8], position: usize) -> Option<Self> {
                // The reads of one size share this bound, which a slice's own checks would work out each time.
                let fits = position < file.len().saturating_sub(size_of::<Self>() - 1);
                // SAFETY: its bytes are in the file.
                fits.then(|| Self::from_le_bytes(unsafe { *file.as_ptr().add(position).cast() }))
            }
        }
    )*};
}

numbers!(i8 u8 u16 i32 u32 i64 u64 f64);

impl Read<'_> for bool {
    #[inline(always)]
    fn read(file: &[u8], position: usize) -> Option<Self> {
        Some(u8::read(file, position)? != 0)
    }
}

#[inline(always)]
fn follow(file: &[u8], position: usize) -> Option<usize> {
    Some(position.wrapping_add(u32::read(file, position)? as usize))
}

impl<'a, T: EndianScalar> Read<'a> for Vector<'a, T> {
    #[inline(always)]
    fn read(file: &'a [u8], position: usize) -> Option<Self> {
        let list = file.get(follow(file, position)?..)?;
        let (&count, items) = list.split_first_chunk()?;
        // SAFETY: its count and all of its items are in `list`. They are numbers, which are read unaligned.
        (u32::from_le_bytes(count) as usize <= items.len() / size_of::<T>())
            .then(|| unsafe { Self::new(list, 0) })
    }
}

impl<'a> Read<'a> for &'a str {
    #[inline(never)]
    fn read(file: &'a [u8], position: usize) -> Option<Self> {
        str::from_utf8(Vector::<u8>::read(file, position)?.bytes()).ok()
    }
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a [u8],
    position: usize,
    /// Each field's offset from `position`, or zero if it is absent.
    slots: &'a [[u8; 2]],
}

impl<'a> Read<'a> for Table<'a> {
    #[inline(always)]
    fn read(file: &'a [u8], position: usize) -> Option<Self> {
        let position = follow(file, position)?;
        let back = i32::read(file, position)?;
        let header = position.wrapping_sub(back as usize);
        let bytes = usize::from(u32::read(file, header)? as u16);
        let slots = file.get(header + 4..header + bytes)?;
        Some(Self { file, position, slots: slots.as_chunks().0 })
    }
}

impl<'a> Table<'a> {
    #[inline(always)]
    pub fn field<T: Read<'a>>(&self, slot: usize) -> Result<Option<T>, Damaged> {
        match self.slots.get(slot).map_or(0, |&offset| u16::from_le_bytes(offset)) {
            0 => Ok(None),
            offset => T::read(self.file, self.position + usize::from(offset)).map(Some).ok_or(Damaged),
        }
    }
}

/// Where a list's offsets to its tables are.
#[derive(Clone, Copy)]
pub struct Tables {
    start: usize,
    pub count: usize,
}

impl Tables {
    pub fn new(program: &Program, offsets: Option<Vector<u32>>) -> Self {
        let place = program.place_of(offsets.unwrap_or_default().bytes());
        Self { start: place.start, count: place.len() / 4 }
    }

    #[inline(always)]
    pub fn get<'a, T: Read<'a>>(&self, file: &'a [u8], what: &'static str, index: u32) -> Result<T, Error> {
        if index as usize >= self.count {
            return Err(Error::Index { what, index: index.into() });
        }
        Ok(T::read(file, self.start + 4 * index as usize).ok_or(Damaged)?)
    }
}

macro_rules! read_type {
    (string) => { &'a str };
    ([$item:tt]) => { flatbuffers::Vector<'a, wire_type!($item)> };
    (AllocationDetails) => { AllocationDetails<'a> };
    (ExtraTensorInfo) => { ExtraTensorInfo<'a> };
    ($number:tt) => { wire_type!($number) };
}

/// As [`schema!`](crate::schema!), with accessors that can fail.
macro_rules! lazy_schema {
    ($(table $table:ident {
        $($slot:literal $field:ident: $kind:tt;)*
        $(union $union_slot:literal $union_field:ident: $union:ident { $($tag:literal $variant:ident,)* })?
    })*) => {
        $crate::fields! {$(table $table {
            $($slot $field: $kind;)*
            $(union $union_slot $union_field: $union { $($tag $variant,)* })?
        })*}

        $(
            #[derive(Clone, Copy)]
            pub struct $table<'a>(#[allow(dead_code)] Table<'a>);

            impl<'a> Read<'a> for $table<'a> {
                #[inline(always)]
                fn read(file: &'a [u8], position: usize) -> Option<Self> {
                    Table::read(file, position).map(Self)
                }
            }

            impl<'a> $table<'a> {
                $(
                    #[inline(always)]
                    pub(crate) fn $field(&self) -> Result<Option<read_type!($kind)>, Damaged> {
                        self.0.field($slot)
                    }
                )*
                $(
                    /// `None` when absent, or of a kind that a later schema added.
                    #[inline(always)]
                    pub(crate) fn $union_field(&self) -> Result<Option<$union<'a>>, Damaged> {
                        let Some(table) = self.0.field($union_slot + 1)? else { return Ok(None) };
                        Ok(match self.0.field::<u8>($union_slot)? {
                            $(Some($tag) => Some($union::$variant($variant(table))),)*
                            _ => None,
                        })
                    }
                )?
            }

            $(pub enum $union<'a> { $($variant($variant<'a>),)* })?
        )*
    };
}

pub(crate) use {lazy_schema, read_type};
