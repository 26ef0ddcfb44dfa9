//! Random initialisation and dropout.
//!
//! Both follow Burn's [`Device::seed`], as `burn::nn` does. That generator is shared by all threads
//! and differs between backends. [`with_seed`] replaces it for code that needs the same numbers on
//! every device, whatever other threads do.

use std::cell::RefCell;

use burn::module::{Param, ParamId};
use burn::nn::Dropout;
use burn::prelude::*;
use burn::tensor::{Distribution, FloatDType};
use fastrand::Rng;

use crate::backend::flex::create_tensor;
use crate::device::is_flex;

thread_local!(static SCOPED_GENERATOR: RefCell<Option<Rng>> = const { RefCell::new(None) });

/// Runs `function` with a generator of its own. The weights of the layers that it creates on this
/// thread, and its dropout masks, then depend on `seed` alone.
pub fn with_seed<R>(seed: u64, function: impl FnOnce() -> R) -> R {
    struct RestoreGuard(Option<Rng>);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            SCOPED_GENERATOR.set(self.0.take());
        }
    }
    let _guard = RestoreGuard(SCOPED_GENERATOR.replace(Some(Rng::with_seed(seed))));
    function()
}

fn fork_scoped_generator() -> Option<Rng> {
    SCOPED_GENERATOR.with_borrow_mut(|generator| generator.as_mut().map(Rng::fork))
}

/// A generator whose seed is drawn from that of `device`.
fn fork_device_generator(device: &Device) -> Rng {
    let device = device.clone().without_autodiff();
    let values = Tensor::<1>::random([4], Distribution::Default, &device).cast(FloatDType::F32);
    let mut seed = 0_u64;
    for value in values.into_data().iter::<f32>() {
        seed = seed.rotate_left(16) ^ u64::from(value.to_bits());
    }
    Rng::with_seed(seed)
}

/// A parameter that is uniform in `-bound..bound`. Its seed is drawn now and its values at first
/// use, so a network that is created only to load weights allocates none.
pub fn uniform<const D: usize>(shape: [usize; D], bound: f32, device: &Device) -> Param<Tensor<D>> {
    let mut generator = fork_scoped_generator().unwrap_or_else(|| fork_device_generator(device));
    create_lazy_param(ParamId::new(), shape, device, move || {
        (0..shape.iter().product()).map(|_| (generator.f32() * 2.0 - 1.0) * bound).collect()
    })
}

/// A parameter whose values `compute_values` returns at first use.
pub fn create_lazy_param<const D: usize>(
    id: ParamId,
    shape: [usize; D],
    device: &Device,
    compute_values: impl FnOnce() -> Vec<f32> + Send + Sync + 'static,
) -> Param<Tensor<D>> {
    let init = move |device: &Device, requires_gradient: bool| {
        // A weight that is dropped after packing returns its memory to the buffer pool.
        let tensor = if is_flex(device) && !device.is_autodiff() {
            create_tensor(compute_values(), shape)
        } else {
            Tensor::from_data(TensorData::new(compute_values(), shape), device)
        };
        if requires_gradient { tensor.require_grad() } else { tensor }
    };
    Param::uninitialized(id, init, device.clone(), true, shape.into())
}

/// `dropout.forward(x)`, except that inside [`with_seed`] the mask comes from that generator.
pub fn apply_dropout<const D: usize>(dropout: &Dropout, x: Tensor<D>) -> Tensor<D> {
    let (probability, device) = (dropout.prob as f32, x.device());
    if probability == 0.0 || !dropout.training.is_enabled() || !device.is_autodiff() {
        return x;
    }
    let Some(mut generator) = fork_scoped_generator() else { return dropout.forward(x) };
    let scale = (1.0 - probability).recip();
    let sample = |_| if generator.f32() < probability { 0.0 } else { scale };
    let mask: Vec<f32> = (0..x.shape().num_elements()).map(sample).collect();
    let mask = Tensor::from_data(TensorData::new(mask, x.shape()), &device);
    x * mask
}
