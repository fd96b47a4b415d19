//! What the command does with TOSA graphs, beyond running them as it does any model.

pub mod bare;
pub mod listing;
