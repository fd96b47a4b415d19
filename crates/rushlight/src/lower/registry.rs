//! The operators that an image has.

use super::ops::{self, Group};
use super::{Call, DTypes, Lowered};
use crate::Extension;

pub type Lowering = fn(&mut Call) -> Lowered;

#[derive(Clone, Copy)]
pub struct Operator {
    /// With their overloads, such as `aten::add.out`.
    pub names: &'static [&'static str],
    pub group: Group,
    pub lower: Lowering,
}

/// What loading can use. An image links only the code that its `Operators` name.
#[derive(Clone, Copy)]
pub struct Operators<'a> {
    pub table: &'a [Operator],
    /// The application's own operators and delegates.
    pub extensions: &'a [Extension<'a>],
    /// For control flow, dynamic shapes and extensions.
    #[cfg(feature = "load")]
    pub scripts: Option<crate::load::Scripts>,
    #[cfg(feature = "load")]
    pub tosa: Option<super::TosaLowering>,
    #[cfg(all(feature = "load", feature = "ethos-u"))]
    pub npu: crate::load::NpuChoice<'a>,
}

/// Whether `full` is an operator's name and its overload, which may be empty.
pub(crate) fn is_called(full: &str, name: &str, overload: &str) -> bool {
    full.len() == name.len() + overload.len() + usize::from(!overload.is_empty())
        && full.strip_prefix(name).is_some_and(|rest| rest.strip_prefix('.').unwrap_or(rest) == overload)
}

impl<'a> Operators<'a> {
    /// To give the fields that a selection does not name, which depend on this crate's features.
    pub const EMPTY: Self = Self {
        table: &[],
        extensions: &[],
        #[cfg(feature = "load")]
        scripts: None,
        #[cfg(feature = "load")]
        tosa: None,
        #[cfg(all(feature = "load", feature = "ethos-u"))]
        npu: crate::load::NpuChoice::Any,
    };

    #[cfg(feature = "load")]
    // An image that does not call this does not even compile what it names.
    #[cfg_attr(target_os = "none", inline)]
    pub fn all() -> Self {
        let table = const { &ops::table::<{ super::ALL_DTYPES }>() };
        Self {
            table,
            scripts: Some(crate::load::SCRIPTS),
            tosa: Some(super::lower_tosa::<{ super::ALL_DTYPES }>),
            ..Self::EMPTY
        }
    }

    #[inline(never)]
    pub fn find(&self, name: &str, overload: &str) -> Option<&'a Operator> {
        self.table.iter().find(|operator| operator.names.iter().any(|full| is_called(full, name, overload)))
    }

    /// The lowering of this backend's delegates, if they are TOSA graphs and the image has one.
    #[cfg(feature = "load")]
    pub fn tosa_for(&self, backend: &str) -> Option<super::TosaLowering> {
        self.tosa.filter(|_| backend == rushlight_tosa::BACKEND)
    }

    pub fn extension(&self, name: &str, overload: &str) -> Option<&'a Extension<'a>> {
        self.extensions.iter().find(|extension| is_called(extension.name, name, overload))
    }
}

/// An operator by one of its names, with code for the dtypes `D`. Call it in a constant.
///
/// # Panics
/// If there is no such operator, which in a constant fails the build.
pub const fn operator<const D: DTypes>(name: &str) -> Operator {
    let (table, name, mut index) = (const { &ops::table::<D>() }, name.as_bytes(), 0);
    loop {
        assert!(index < table.len(), "there is no such operator");
        let mut names = table[index].names;
        while let [first, rest @ ..] = names {
            let (first, mut same) = (first.as_bytes(), 0);
            while first.len() == name.len() && same < name.len() && first[same] == name[same] {
                same += 1;
            }
            if same == first.len() {
                return table[index];
            }
            names = rest;
        }
        index += 1;
    }
}
