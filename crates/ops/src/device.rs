//! Kinds of device, and which kernels they run.

use std::cell::Cell;
use std::sync::Mutex;

use burn::prelude::*;

thread_local!(static IS_PORTABLE: Cell<bool> = const { Cell::new(false) });

/// Whether `device` is Flex, Burn's CPU backend.
pub fn is_flex(device: &Device) -> bool {
    device.clone().without_autodiff() == Device::flex()
}

/// Whether `device` is a GPU. Without the `gpu` feature, this is always false.
pub fn is_gpu(device: &Device) -> bool {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "gpu")]
        burn::backend::DispatchDevice::Cube(_) => true,
        _ => false,
    }
}

/// Runs `function` on the reference implementations alone, to check or time the kernels against
/// them. It applies to the calling thread. Layers that were prepared earlier keep their kernels.
pub fn portable<R>(function: impl FnOnce() -> R) -> R {
    struct RestoreGuard(bool);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            IS_PORTABLE.set(self.0);
        }
    }
    let _guard = RestoreGuard(IS_PORTABLE.replace(true));
    function()
}

pub(crate) fn has_cpu_kernels(device: &Device) -> bool {
    !IS_PORTABLE.get() && is_flex(device)
}

pub(crate) fn has_gpu_kernels(device: &Device) -> bool {
    !IS_PORTABLE.get() && is_gpu(device)
}

/// Runs a pass through many layers. On the CPU it runs inside Rayon's pool, which saves a thread
/// wake-up for each layer. [`random::with_seed`](crate::random::with_seed) does not apply on that
/// thread, so `function` must not draw random numbers.
pub fn run_in_thread_pool<R: Send>(device: &Device, function: impl FnOnce() -> R + Send) -> R {
    // A blocked pool thread steals other tasks, which must not need an autodiff graph lock that the
    // thread holds. So only one caller with autodiff enters the pool at a time.
    static AUTODIFF_LOCK: Mutex<()> = Mutex::new(());
    let guard = device.is_autodiff().then(|| AUTODIFF_LOCK.try_lock()).transpose();
    if has_cpu_kernels(device) && guard.is_ok() { rayon::scope(|_| function()) } else { function() }
}

/// `tensor`, which has no autodiff, as a constant with the autodiff and the gradient checkpointing
/// strategy of `device`. `Tensor::autodiff` alone would reset the strategy, which all operands must share.
pub fn with_autodiff_context<const D: usize>(tensor: Tensor<D>, device: &Device) -> Tensor<D> {
    #[cfg(feature = "autodiff")]
    if let Some(strategy) = device.gradient_checkpointing_strategy() {
        return tensor.autodiff().with_gradient_checkpointing_strategy(strategy);
    }
    if device.is_autodiff() { tensor.autodiff() } else { tensor }
}
