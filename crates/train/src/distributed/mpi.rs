//! A process group of the ranks that `mpirun` or `srun` launches.

use std::mem::ManuallyDrop;

use burn::prelude::*;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::process_group::ProcessGroup;
use crate::error::{Error, Result};

/// The most values in one MPI call, whose element count has 32 bits.
const CHUNK_SIZE: usize = 1 << 24;

/// This process as one rank of an MPI job.
///
/// Call [`finalize`](Self::finalize) after a successful run. After an error, exit without it: the
/// launcher then terminates the other ranks, whereas finalising would deadlock.
pub struct MpiProcessGroup(ManuallyDrop<Universe>);

impl MpiProcessGroup {
    /// Initialises MPI. Use the group only on the calling thread.
    pub fn initialize() -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or(Error::MpiAlreadyInitialized)?;
        Ok(Self(ManuallyDrop::new(universe)))
    }

    /// Returns this rank's index among those on its machine, which selects its GPU. It is a
    /// collective operation, so every rank must call it.
    pub fn get_local_rank(&self) -> usize {
        self.0.world().split_shared(0).rank() as usize
    }

    /// Waits for the other ranks, and finalises MPI.
    pub fn finalize(self) {
        drop(ManuallyDrop::into_inner(self.0));
    }
}

impl ProcessGroup for MpiProcessGroup {
    fn rank(&self) -> usize {
        self.0.world().rank() as usize
    }

    fn world_size(&self) -> usize {
        self.0.world().size() as usize
    }

    fn all_reduce(&self, tensors: Vec<Tensor<1>>) -> Result<Vec<Tensor<1>>> {
        let reduce_tensor = |tensor: Tensor<1>| {
            let (device, values) = (tensor.device(), sfmvit_models::read_values(tensor)?);
            let mut sums = vec![0.0_f32; values.len()];
            for (input, output) in values.chunks(CHUNK_SIZE).zip(sums.chunks_mut(CHUNK_SIZE)) {
                self.0.world().all_reduce_into(input, output, SystemOperation::sum());
            }
            Ok(Tensor::from_data(TensorData::new(sums, [values.len()]), &device))
        };
        tensors.into_iter().map(reduce_tensor).collect()
    }
}
