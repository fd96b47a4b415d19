//! What a platform gives the link.

use std::cell::{Cell, RefCell};

use rushlight::{DType, Error, Model, TensorInfo};
use rushlight_bake::{AlignedBytes, Baked};
use rushlight_link::update::Updates;
use rushlight_link::{Device, Server, Statistics};
use rushlight_update::{Current, Firmware, Page, Refusal, Updater, boot};
use rushlight_wire::{Inference, Running};

use crate::Flash;

/// Its clock ticks ten times at each reading.
pub struct Board<'a, 'm>(&'a RefCell<Model<'m>>, Cell<u32>);

impl Device for Board<'_, '_> {
    const PROFILES: bool = true;

    fn with_model<T>(&self, work: impl FnOnce(&mut Model) -> T) -> T {
        work(&mut self.0.borrow_mut())
    }

    fn cycles(&self) -> u32 {
        self.1.replace(self.1.get().wrapping_add(10))
    }

    fn record(
        &self,
        result: Result<(u32, f32), Error>,
        label: Option<u32>,
        cycles: u32,
    ) -> Result<Inference, Error> {
        Ok({ Statistics::ZERO }.add(result?, label, cycles))
    }
}

pub fn with_server(baked: &Baked, work: impl FnOnce(&mut Server<Board>, &RefCell<Model>)) {
    baked.methods[0].with_plan(&baked.weights, |plan| {
        let sizes = [baked.arena_bytes(), Server::<Board>::room_bytes(plan, baked.state_bytes())];
        let ([mut arena, mut room], mut infos) =
            (sizes.map(AlignedBytes::zeroed), [TensorInfo::new(DType::U8, &[], &[], None); 8]);
        let model = RefCell::new(Model::new(plan, &mut arena).unwrap());
        let board = Board(&model, Cell::new(u32::MAX - 25));
        work(&mut Server::new(board, plan, baked.origin(), &mut room, &mut infos).unwrap(), &model);
    })
}

pub struct Updatable<'a>(&'a Firmware<'a>, RefCell<(Current<Flash<'a>>, Updater<Flash<'a>>)>);

impl<'a> Updatable<'a> {
    pub fn boot(firmware: &'a Firmware, slots: [Flash<'a>; 2]) -> Self {
        Self(firmware, boot(firmware, slots, |_, _| {}).into())
    }
}

impl Updates for Updatable<'_> {
    fn running(&self) -> Running {
        Running { version: self.1.borrow().1.version(), is_small: false, int8_io: false }
    }

    fn begin(&self, header: &[u8]) -> Result<(), Refusal> {
        self.1.borrow_mut().1.begin(self.0, header)
    }

    fn page(&self, offset: usize) -> Result<Page, Refusal> {
        self.1.borrow().1.page(offset)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Refusal> {
        self.1.borrow_mut().1.write(offset, bytes)
    }

    fn commit(&self) -> Result<(), Refusal> {
        let (current, updater) = &mut *self.1.borrow_mut();
        updater.commit(self.0).map(|committed| committed.switch(current))
    }
}
