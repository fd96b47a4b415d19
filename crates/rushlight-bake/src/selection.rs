//! Chooses the operators of an image that loads its models.

use std::collections::BTreeSet;

use anyhow::Result;
use rushlight::ethosu::Variant;
use rushlight::ethosu::payload::BACKEND;
use rushlight::load::Loader;
use rushlight::lower::{DTypes, Group, Operators, dtypes_for, dtypes_used};
use rushlight::{DType, Program};
use rushlight_pte::{Storage, Value};

use crate::with_loaded;

#[derive(Default)]
pub struct Selection {
    /// One name of each.
    pub operators: BTreeSet<&'static str>,
    pub dtypes: DTypes,
    pub extensions: BTreeSet<String>,
    pub scripts: bool,
    pub tosa: bool,
    /// Some program has an Ethos-U delegate.
    pub uses_npu: bool,
    /// The only NPU, and perhaps the only memory mode, that loading is to accept.
    pub npu: Option<(Variant, Option<String>)>,
}

impl Selection {
    pub fn add_group(&mut self, group: Group) {
        let members = Operators::all().table.iter().filter(|operator| operator.group == group);
        self.operators.extend(members.map(|operator| operator.names[0]));
        self.scripts |= group == Group::Numbers;
    }

    pub fn add_dtype(&mut self, dtype: DType) {
        self.dtypes |= dtypes_for(dtype);
    }

    pub fn add_extension(&mut self, name: &str) {
        self.extensions.insert(name.into());
        self.scripts = true;
    }

    /// Adds all that a program needs, and fails if it cannot be loaded even so.
    pub fn add_program(&mut self, loader: &Loader, program: &Program) -> Result<()> {
        for method in program.methods() {
            let (is_script, dtypes) =
                dtypes_used(|| with_loaded(loader, program, method.name(), |plan| Ok(plan.script.is_some())));
            self.scripts |= is_script?;
            self.dtypes |= dtypes;
            self.uses_npu |= method.needs().backends().any(|backend| backend == BACKEND);
            self.tosa |=
                method.needs().backends().any(|backend| loader.operators.tosa_for(backend).is_some());
            let operators = method
                .needs()
                .operators()
                .filter_map(|operator| loader.operators.find(operator.name, operator.overload));
            self.operators.extend(operators.map(|operator| operator.names[0]));
            for id in 0..method.value_count() {
                // Lowering converts a lone double constant itself.
                if let Value::Tensor(tensor) = method.value(id as i64)?
                    && !(tensor.sizes.is_empty()
                        && tensor.storage != Storage::None
                        && tensor.place.is_none()
                        && tensor.scalar_type == DType::F64 as i8)
                {
                    DType::from_code(tensor.scalar_type).into_iter().for_each(|dtype| self.add_dtype(dtype));
                }
            }
        }
        Ok(())
    }
}
