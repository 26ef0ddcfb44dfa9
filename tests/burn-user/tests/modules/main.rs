//! The network crates, used as `burn::nn` is.

mod configs;
mod inference;
mod storage;
mod training;

use std::sync::{Mutex, MutexGuard, PoisonError};

use burn::prelude::*;
use burn_user::{Batch, Model};

/// Seeds Burn's generator. It is global, so a test holds the guard while it draws random numbers.
fn seed_device(seed: u64) -> MutexGuard<'static, ()> {
    static GENERATOR_LOCK: Mutex<()> = Mutex::new(());
    let guard = GENERATOR_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    Device::flex().seed(seed);
    guard
}

fn to_values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().unwrap()
}

fn predict(model: &Model, device: &Device) -> Vec<f32> {
    to_values(model.forward(Batch::new(&[0, 1, 2], device).clips))
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} differs from {expected}");
    }
}
