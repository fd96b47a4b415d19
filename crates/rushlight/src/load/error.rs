use core::fmt;

use rushlight_pte::{Method, Needs, OperatorName};

use crate::lower::{Operators, Problem, TosaRefusal};

/// Why a method could not be loaded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum LoadError<'a> {
    #[error(transparent)]
    Format(#[from] rushlight_pte::Error),
    #[error("the program has no method of that name")]
    NoSuchMethod,
    #[error("{0}")]
    Missing(Missing<'a>),
    #[error("tensor \"{}\" is in a .ptd file, and none that was given has it", .0.escape_debug())]
    MissingData(&'a str),
    #[error("tensor \"{}\" in the .ptd file does not have the dtype, shape and dim order that the program needs", .0.escape_debug())]
    WrongData(&'a str),
    #[error("{operator} (instruction {instruction}) cannot run: {problem}")]
    Operator { instruction: usize, operator: OperatorName<'a>, problem: Problem },
    #[cfg(feature = "ethos-u")]
    #[error("the Ethos-U delegate (instruction {instruction}) cannot run: {refusal}")]
    Npu { instruction: usize, refusal: super::Refusal<'a> },
    #[error("the TOSA delegate (instruction {instruction}) cannot run: {refusal}")]
    Tosa { instruction: usize, refusal: TosaRefusal },
    #[error("the method cannot run: {0}")]
    Method(Problem),
    #[error("loading needs {needed} bytes of memory, and was given {given}")]
    Memory { needed: usize, given: usize },
}

impl From<Problem> for LoadError<'_> {
    fn from(problem: Problem) -> Self {
        Self::Method(problem)
    }
}

impl From<rushlight_pte::Error> for Problem {
    fn from(error: rushlight_pte::Error) -> Self {
        Self::Other(match error {
            rushlight_pte::Error::Corrupt(reason) => reason,
            _ => "the file is corrupt: it refers to something that does not exist",
        })
    }
}

/// A method that needs something we lack. Displays all of it.
#[derive(Clone, Copy)]
pub struct Missing<'a> {
    needs: Needs<'a>,
    available: Operators<'a>,
}

impl<'a> Missing<'a> {
    pub fn of(method: Method<'a>, available: Operators<'a>) -> Option<Self> {
        let missing = Self { needs: method.needs(), available };
        (missing.operators().next().is_some() || missing.delegates().next().is_some()).then_some(missing)
    }

    pub fn operators(&self) -> impl Iterator<Item = OperatorName<'a>> + use<'a> {
        let available = self.available;
        self.needs.operators().filter(move |&OperatorName { name, overload }| {
            available.find(name, overload).is_none() && available.extension(name, overload).is_none()
        })
    }

    fn delegates(&self) -> impl Iterator<Item = &'a str> {
        let backends = self.needs.backends();
        #[cfg(feature = "ethos-u")]
        let backends = backends.filter(|backend| !super::npu::is_ours(backend));
        backends.filter(|backend| {
            self.available.tosa_for(backend).is_none() && self.available.extension(backend, "").is_none()
        })
    }
}

impl fmt::Display for Missing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "method {:?} needs what this build of Rushlight does not have:", self.needs.method())?;
        self.operators().try_for_each(|operator| write!(f, "\n  operator {operator}"))?;
        self.delegates().try_for_each(|backend| write!(f, "\n  delegate {}", backend.escape_debug()))
    }
}

impl fmt::Debug for Missing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
