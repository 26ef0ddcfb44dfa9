//! Data-parallel training on several devices or processes.
//!
//! Every rank draws the same samples and runs its own subset of a step's micro-batches. After the
//! all-reduce all ranks have the same gradients, so their weights stay equal. Only rank 0 validates
//! and writes the run directory.

#[cfg(feature = "mpi")]
mod mpi;
mod process_group;
mod threads;

#[cfg(feature = "mpi")]
pub use self::mpi::MpiProcessGroup;
pub use process_group::ProcessGroup;
pub(crate) use threads::create_thread_group;
