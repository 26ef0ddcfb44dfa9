//! Reaches this crate's layers inside any Burn module.
//!
//! A [`ModuleMapper`] is given only parameters, but packing and precision concern a whole layer. So
//! while [`map_layers`] runs, a layer's `Module::map` passes the layer itself to that mapper, through
//! a thread-local slot. Other mappers see ordinary parameters.

use std::any::Any;
use std::cell::Cell;

use burn::module::{Flag, ModuleMapper, Param};
use burn::prelude::*;

thread_local! {
    static IS_ACTIVE: Cell<bool> = const { Cell::new(false) };
    static CURRENT_LAYER: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// What [`map_layers`] does with each part of a module. The defaults change nothing.
pub(crate) trait LayerMapper {
    /// `path` leads to `layer`, and ends in a dot unless it is empty.
    fn map_layer(&mut self, _path: &str, _layer: &mut dyn Any) {}

    fn map_parameter<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        parameter
    }

    /// `container_type` is that of the module that has the flag, such as `Struct:BatchNorm`.
    fn map_flag(&mut self, _container_type: &str, flag: Param<Flag>) -> Param<Flag> {
        flag
    }
}

pub(crate) fn map_layers<M: Module>(module: M, mapper: &mut impl LayerMapper) -> M {
    struct RestoreGuard(bool);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            IS_ACTIVE.set(self.0);
        }
    }
    let _guard = RestoreGuard(IS_ACTIVE.replace(true));
    module.map(&mut Adapter { mapper, path: Vec::new() })
}

/// Passes `layer` through `mapper` if that belongs to [`map_layers`].
pub(crate) fn expose_layer<L: Any>(layer: L, mapper: &mut impl ModuleMapper) -> L {
    if !IS_ACTIVE.get() {
        return layer;
    }
    CURRENT_LAYER.set(Some(Box::new(layer)));
    mapper.enter_module("", "");
    mapper.exit_module("", "");
    let layer = CURRENT_LAYER.take().and_then(|layer| layer.downcast().ok());
    *layer.expect("the adapter returns the layer to its slot")
}

struct Adapter<'a, T> {
    mapper: &'a mut T,
    /// Each field's name, and the type of the module that has it.
    path: Vec<(String, String)>,
}

impl<T: LayerMapper> ModuleMapper for Adapter<'_, T> {
    fn enter_module(&mut self, name: &str, container_type: &str) {
        if let Some(mut layer) = CURRENT_LAYER.take() {
            let path = String::from_iter(self.path.iter().flat_map(|(name, _)| [name, "."]));
            self.mapper.map_layer(&path, &mut *layer);
            CURRENT_LAYER.set(Some(layer));
        }
        self.path.push((name.into(), container_type.into()));
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        self.mapper.map_parameter(parameter)
    }

    fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        let container_type = self.path.last().map_or("", |(_, container_type)| container_type);
        self.mapper.map_flag(container_type, flag)
    }
}
