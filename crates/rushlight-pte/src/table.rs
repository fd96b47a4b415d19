//! Declares FlatBuffers tables, so that a field is verified and read through one declaration.
//!
//! A view can be made only by following an offset from a verified root, and each accessor reads
//! its slot as the type that the verifier checked it as. Every `unsafe` block here rests on that.
#![allow(unsafe_code)]

use flatbuffers::{Follow, InvalidFlatbuffer, Table, Vector, Verifier};

/// One field of our schema, for comparison with upstream's.
#[derive(Debug)]
pub struct Field {
    pub table: &'static str,
    pub name: &'static str,
    /// The field's position in its table, or a variant's tag in its union.
    pub slot: u16,
    pub kind: &'static str,
}

/// For an index from a file. The list's own iterator multiplies that before it checks it.
pub fn nth<'a, T: Follow<'a> + 'a>(list: Vector<'a, T>, index: usize) -> Option<T::Inner> {
    (index < list.len()).then(|| list.get(index))
}

pub const fn vtable_offset(slot: u16) -> u16 {
    4 + 2 * slot
}

/// A table that the verifier has accepted.
#[derive(Clone, Copy)]
pub struct Verified<'a>(pub Table<'a>);

type Checked = Result<(), InvalidFlatbuffer>;
pub type Check = fn(&mut Verifier, usize) -> Checked;

/// A union's first slot, and the check for each of its tags.
pub type Union = Option<(u16, &'static [(u8, Check)])>;

/// One copy of this serves every table, which keeps a device's verifier small.
#[inline(never)]
pub fn verify(verifier: &mut Verifier, position: usize, fields: &[(u16, Check)], union: Union) -> Checked {
    let mut table = verifier.visit_table(position)?;
    for &(slot, check) in fields {
        if let Some(position) = table.deref(vtable_offset(slot))? {
            check(table.verifier(), position)?;
        }
    }
    if let Some((slot, variants)) = union
        && let Some(position) = table.deref(vtable_offset(slot))?
    {
        let tag = table.verifier().get_u8(position)?;
        let value = table.deref(vtable_offset(slot + 1))?;
        if let Some(((_, check), position)) = variants.iter().find(|variant| variant.0 == tag).zip(value) {
            check(table.verifier(), position)?;
        }
    }
    table.finish();
    Ok(())
}

/// # Safety
/// The verifier must have checked `slot` as a `T`.
pub unsafe fn field<'a, T: Follow<'a> + 'a>(table: Verified<'a>, slot: u16) -> Option<T::Inner> {
    // SAFETY: the caller's contract.
    unsafe { table.0.get::<T>(vtable_offset(slot), None) }
}

/// The Rust type that reads a type of the schema language.
#[macro_export]
macro_rules! wire_type {
    (byte) => { i8 };
    (ubyte) => { u8 };
    (bool) => { bool };
    (int) => { i32 };
    (uint) => { u32 };
    (long) => { i64 };
    (ulong) => { u64 };
    (double) => { f64 };
    (string) => { flatbuffers::ForwardsUOffset<&'a str> };
    // Only the offsets, since each of these is checked as it is read.
    ([Instruction]) => { wire_type!([uint]) };
    ([EValue]) => { wire_type!([uint]) };
    ([$item:tt]) => { flatbuffers::ForwardsUOffset<flatbuffers::Vector<'a, wire_type!($item)>> };
    ($table:ident) => { flatbuffers::ForwardsUOffset<$table<'a>> };
}

#[macro_export]
macro_rules! fields {
    ($(table $table:ident {
        $($slot:literal $field:ident: $kind:tt;)*
        $(union $union_slot:literal $union_field:ident: $union:ident { $($tag:literal $variant:ident,)* })?
    })*) => {
        pub const FIELDS: &[Field] = &[$(
            $(Field { table: stringify!($table), name: stringify!($field), slot: $slot, kind: stringify!($kind) },)*
            $(
                Field {
                    table: stringify!($table),
                    name: stringify!($union_field),
                    slot: $union_slot,
                    kind: stringify!($union),
                },
                $(Field { table: stringify!($union), name: stringify!($variant), slot: $tag, kind: stringify!($variant) },)*
            )?
        )*];
    };
}

/// Needs [`Field`] and [`wire_type!`] in scope.
#[macro_export]
macro_rules! schema {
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
            pub struct $table<'a>(#[allow(dead_code)] $crate::table::Verified<'a>);

            #[allow(unsafe_code)]
            impl<'a> flatbuffers::Follow<'a> for $table<'a> {
                type Inner = Self;
                unsafe fn follow(buffer: &'a [u8], position: usize) -> Self {
                    // SAFETY: `follow`'s contract is that a verified table is at `position`.
                    Self($crate::table::Verified(unsafe { flatbuffers::Table::new(buffer, position) }))
                }
            }

            impl<'a> flatbuffers::Verifiable for $table<'a> {
                fn run_verifier(
                    verifier: &mut flatbuffers::Verifier,
                    position: usize,
                ) -> Result<(), flatbuffers::InvalidFlatbuffer> {
                    let union = None$(.or(Some(($union_slot, &[
                        $(($tag, <wire_type!($variant)>::run_verifier as $crate::table::Check),)*
                    ][..]))))?;
                    $crate::table::verify(verifier, position, &[$(($slot, <wire_type!($kind)>::run_verifier),)*], union)
                }
            }

            #[allow(unsafe_code)]
            impl<'a> $table<'a> {
                $(pub fn $field(&self) -> Option<<wire_type!($kind) as flatbuffers::Follow<'a>>::Inner> {
                    // SAFETY: `run_verifier` checked this slot as this type.
                    unsafe { $crate::table::field::<wire_type!($kind)>(self.0, $slot) }
                })*
                $(
                    /// `None` when absent, or of a kind that a later schema added.
                    pub fn $union_field(&self) -> Option<$union<'a>> {
                        // SAFETY: `run_verifier` checked the tag, and the next slot as the tag's type.
                        unsafe {
                            match $crate::table::field::<u8>(self.0, $union_slot)? {
                                $($tag => $crate::table::field::<wire_type!($variant)>(self.0, $union_slot + 1)
                                    .map($union::$variant),)*
                                _ => None,
                            }
                        }
                    }
                )?
            }

            $(pub enum $union<'a> { $($variant($variant<'a>),)* })?
        )*
    };
}
