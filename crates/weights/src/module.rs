//! Loading weights into Burn modules, and collecting them. A tensor's name is its field path.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use burn::module::{ModuleMapper, ModuleVisitor, Param};
use burn::prelude::*;
use sfmvit_ops::random::create_lazy_param;
use sfmvit_ops::{Layers, PrecisionPolicy, Prepared};

use crate::error::{Error, Result};
use crate::tensor::LazyTensor;
use crate::weights::Weights;

impl Weights {
    /// A snapshot of a module's parameters and running statistics.
    pub fn from_module(module: &impl Module) -> Self {
        let mut collector = Collector::default();
        module.visit(&mut collector);
        Self { tensors: collector.tensors, ..Self::default() }
    }

    /// Adds a tensor, or replaces the one named `name`.
    pub fn insert<const D: usize>(&mut self, name: impl Into<String>, tensor: Tensor<D>) {
        let tensor = LazyTensor::new(tensor.dims(), move || Ok(to_values(tensor.clone())));
        self.tensors.insert(name.into(), tensor);
    }

    /// Reads the tensor `name`, which must have `D` axes, to `device`.
    pub fn read_tensor<const D: usize>(&self, name: &str, device: &Device) -> Result<Tensor<D>> {
        let values = self.read(name)?;
        let shape = self.tensors[name].shape();
        if shape.len() != D {
            let cause = format!("`{name}` has {} axes; expected {D}", shape.len());
            return Err(Error::from_corrupt_file(&self.path, cause));
        }
        Ok(Tensor::from_data(TensorData::new(values, shape.to_vec()), device))
    }

    /// Loads these weights into `module`, whose parameters keep their ids. Names and shapes are
    /// checked as in [`conform_to`](Self::conform_to).
    pub fn load<M: Module>(&self, module: M) -> Result<M> {
        self.load_part(module, |module| module)
    }

    /// As [`load`](Self::load), but only the submodule that `select` returns is read.
    pub fn load_part<M: Module, P: Module>(
        &self,
        module: M,
        select: impl FnOnce(M) -> P,
    ) -> Result<P> {
        self.load_lazily(module, |module| {
            let submodule = select(module);
            submodule.visit(&mut Initializer);
            submodule
        })
    }

    /// As [`load_part`](Self::load_part), and prepares the submodule for inference. Each tensor is
    /// read as its layer is packed, so the weights are never in memory twice.
    pub fn load_prepared<M: Module, P: Module>(
        &self,
        module: M,
        policy: impl Into<PrecisionPolicy>,
        select: impl FnOnce(M) -> P,
    ) -> Result<Prepared<P>> {
        self.load_lazily(module, |module| select(module).prepare(policy))
    }

    /// `initialize` must read every parameter that it keeps, so that read errors are reported.
    fn load_lazily<M: Module, R>(&self, module: M, initialize: impl FnOnce(M) -> R) -> Result<R> {
        let weights = self.clone().conform_to(&Self::from_module(&module))?;
        let mut loader = Loader { weights, path: Vec::new(), first_error: Arc::default() };
        let loaded = initialize(module.map(&mut loader));
        let error = loader.first_error.lock().unwrap_or_else(PoisonError::into_inner).take();
        error.map_or(Ok(loaded), Err)
    }
}

/// Implements the methods of a visitor or mapper that keep `self.path` at the current field path.
macro_rules! track_path {
    () => {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.push(name.into());
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }
    };
}
#[cfg(feature = "autodiff")]
pub(crate) use track_path;

fn to_values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec_as().expect("a float tensor converts to f32")
}

#[derive(Default)]
struct Collector {
    path: Vec<String>,
    tensors: BTreeMap<String, LazyTensor>,
}

impl ModuleVisitor for Collector {
    track_path!();

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let (shape, param) = (param.lazy_shape().to_vec(), param.clone());
        let tensor = LazyTensor::new(shape, move || Ok(to_values(param.val())));
        self.tensors.insert(self.path.join("."), tensor);
    }
}

struct Loader {
    weights: Weights,
    path: Vec<String>,
    /// A lazy parameter's initialiser cannot return an error, so it stores it here.
    first_error: Arc<Mutex<Option<Error>>>,
}

impl ModuleMapper for Loader {
    track_path!();

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let tensor = self.weights.tensors[&self.path.join(".")].clone();
        let first_error = self.first_error.clone();
        let loaded = create_lazy_param(
            param.id,
            param.lazy_shape().dims(),
            &param.lazy_device(),
            move || {
                tensor.read().unwrap_or_else(|error| {
                    first_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
                    vec![0.0; tensor.count_values()]
                })
            },
        );
        loaded.set_require_grad(!is_frozen(param))
    }
}

/// Whether `param` is on a device with autodiff and requires no gradient. Reading its value would
/// initialise it, so a placeholder is loaded into it, which keeps that setting.
fn is_frozen<const D: usize>(param: Param<Tensor<D>>) -> bool {
    let (id, device) = (param.id, param.lazy_device());
    device.is_autodiff()
        && !param.transform_for_load(Tensor::zeros([1; D], &device), id).is_require_grad()
}

/// Initialises every lazy parameter.
struct Initializer;

impl ModuleVisitor for Initializer {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        param.val();
    }
}
