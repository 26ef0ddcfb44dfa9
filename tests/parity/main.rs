//! Each operation, each network and a training step, on one device: the CPU, or the one named as in
//! `SFMVIT_TEST_DEVICE=wgpu cargo test --features wgpu --test parity`.

#![cfg(feature = "train")]

mod clip;
#[path = "../common/mod.rs"]
mod common;
mod networks;
mod operations;
mod stages;
mod training;
