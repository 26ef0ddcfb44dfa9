//! Choosing a device by name.

use burn::prelude::*;

use crate::{Error, Result};

/// The backends that a feature of the same name adds.
const OPTIONAL_BACKENDS: [(&str, bool); 3] = [
    ("cuda", cfg!(feature = "cuda")),
    ("wgpu", cfg!(feature = "wgpu-untuned")),
    ("ndarray", cfg!(feature = "ndarray")),
];

/// Every device that this build finds, by name, best first. A software rasteriser comes after the
/// CPU.
pub fn devices() -> Vec<(String, Device)> {
    let (hardware, software): (Vec<_>, Vec<_>) =
        list_devices("wgpu").into_iter().partition(|(_, device)| gpu::is_hardware(device));
    [list_devices("cuda"), hardware, list_devices("cpu"), list_devices("ndarray"), software]
        .concat()
}

/// The device called `name`: `cpu`, `cuda`, `cuda:N`, `wgpu`, `wgpu:N`, `ndarray`, or `auto` for the
/// first of [`devices`].
pub fn device(name: &str) -> Result<Device> {
    let backend = name.split(':').next().unwrap_or(name);
    let found = match backend {
        // Listing wgpu's devices opens them all, so it is left out where CUDA has one.
        "auto" => {
            Some(list_devices("cuda")).filter(|cuda| !cuda.is_empty()).unwrap_or_else(devices)
        }
        _ => list_devices(backend),
    };
    let is_requested = |(known, _): &&(String, Device)| name == backend || name == known;
    if let Some((_, device)) = found.iter().find(is_requested) {
        return Ok(device.clone());
    }
    if OPTIONAL_BACKENDS.contains(&(backend, false)) {
        return Err(Error::MissingBackend { name: name.into(), feature: backend.into() });
    }
    let cause = match backend {
        "cuda" if found.is_empty() => {
            "no NVIDIA driver and GPU were found; check that nvidia-smi works"
        }
        "wgpu" if found.is_empty() => "no GPU with a Vulkan, Metal or DirectX driver was found",
        _ => "there is no such device",
    };
    let known: Vec<String> = devices().into_iter().map(|(name, _)| name).collect();
    let remedy = format!("{cause}. Choose auto or one of: {}", known.join(", "));
    Err(Error::NoDevice { name: name.into(), remedy })
}

/// The name of `device` for a message: for a GPU, its model.
pub fn describe_device(device: &Device) -> String {
    gpu::get_model_name(device).unwrap_or_else(|| "the CPU".into())
}

fn list_devices(backend: &str) -> Vec<(String, Device)> {
    match backend {
        "cpu" => vec![(backend.into(), Device::flex())],
        #[cfg(feature = "ndarray")]
        #[expect(deprecated, reason = "the feature asks for it")]
        "ndarray" => vec![(backend.into(), Device::ndarray())],
        #[cfg(feature = "cuda")]
        "cuda" => gpu::enumerate_devices(backend, burn::tensor::DeviceType::Cuda),
        #[cfg(feature = "wgpu-untuned")]
        "wgpu" => gpu::enumerate_devices(backend, burn::tensor::DeviceType::Wgpu),
        _ => Vec::new(),
    }
}

#[cfg(any(feature = "cuda", feature = "wgpu-untuned"))]
mod gpu {
    use burn::prelude::*;
    use burn::tensor::DeviceType;
    use cubecl::config::cache::CacheConfig;
    use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};

    pub fn enumerate_devices(backend: &str, kind: DeviceType) -> Vec<(String, Device)> {
        // CubeCL would keep its tuning in a `target` directory near the working directory.
        let mut config = CubeClRuntimeConfig::from_current_dir().override_from_env();
        if matches!(config.environment.path, CacheConfig::Target) {
            config.environment.path = CacheConfig::Global;
        }
        CubeClRuntimeConfig::try_set(config);

        let mut found = Device::enumerate(kind).into_vec();
        // `is_hardware` opens the device, which on CUDA takes memory from every GPU.
        if backend == "wgpu" {
            found.sort_by_cached_key(|device| !is_hardware(device));
        }
        (0..).zip(found).map(|(index, device)| (format!("{backend}:{index}"), device)).collect()
    }

    pub fn is_hardware(device: &Device) -> bool {
        device.identity().is_some_and(|identity| identity.physical.is_some())
    }

    pub fn get_model_name(device: &Device) -> Option<String> {
        device.identity().map(|identity| identity.name)
    }
}

#[cfg(not(any(feature = "cuda", feature = "wgpu-untuned")))]
mod gpu {
    use burn::prelude::*;

    pub fn is_hardware(_: &Device) -> bool {
        false
    }

    pub fn get_model_name(_: &Device) -> Option<String> {
        None
    }
}
