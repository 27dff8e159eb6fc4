//! What each register holds at one point.

use cranelift_entity::PrimaryMap;
use mimeo_code::RegSet;
use mimeo_templates::Reg;

use super::super::ir::{Function, VReg};

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub vreg: VReg,
    pub reg: Reg,
    /// Whether its slot may be out of date.
    pub is_dirty: bool,
    pub urgency: f32,
}

/// The registers that hold a value, at the start or at the end of a block.
pub type State = Vec<Held>;

pub fn find(state: &[Held], vreg: VReg) -> Option<&Held> {
    state.iter().find(|held| held.vreg == vreg)
}

pub struct RegisterFile {
    /// Only the entries of occupied registers mean anything.
    held: [Held; RegSet::CAPACITY],
    occupied: RegSet,
    places: PrimaryMap<VReg, Option<Reg>>,
}

impl RegisterFile {
    pub fn new(function: &Function) -> Self {
        let nothing = Held { vreg: VReg(0), reg: Reg::default(), is_dirty: false, urgency: 0.0 };
        Self { held: [nothing; RegSet::CAPACITY], occupied: RegSet::EMPTY, places: function.for_each_vreg(None) }
    }

    pub fn occupied(&self) -> RegSet {
        self.occupied
    }

    pub fn place_of(&self, vreg: VReg) -> Option<Reg> {
        self.places[vreg]
    }

    /// What is in those of the registers that are occupied.
    pub fn among(&self, registers: RegSet) -> impl Iterator<Item = Held> {
        (self.occupied & registers).map(|reg| self.held[usize::from(reg.0)])
    }

    pub fn get_mut(&mut self, vreg: VReg) -> Option<&mut Held> {
        self.places[vreg].map(|reg| &mut self.held[usize::from(reg.0)])
    }

    pub fn insert(&mut self, held: Held) {
        assert!(!self.occupied.has(held.reg) && self.places[held.vreg].is_none());
        self.occupied |= held.reg;
        (self.held[usize::from(held.reg.0)], self.places[held.vreg]) = (held, Some(held.reg));
    }

    pub fn remove(&mut self, vreg: VReg) -> Option<Held> {
        let reg = self.places[vreg].take()?;
        self.occupied = self.occupied - reg;
        Some(self.held[usize::from(reg.0)])
    }

    pub fn state(&self) -> State {
        let mut state = State::with_capacity(self.occupied.len());
        state.extend(self.among(self.occupied));
        state
    }

    pub fn restore(&mut self, state: &[Held]) {
        self.occupied.for_each(|reg| _ = self.remove(self.held[usize::from(reg.0)].vreg));
        state.iter().for_each(|&held| self.insert(held));
    }
}
