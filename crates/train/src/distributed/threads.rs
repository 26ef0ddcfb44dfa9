//! A process group of threads. Burn transfers the tensors between devices.

use std::sync::mpsc::{Receiver, Sender, channel};

use burn::prelude::*;

use super::process_group::ProcessGroup;
use crate::error::{Error, Result};

type Tensors = Vec<Tensor<1>>;

/// One rank of a star topology around rank 0. Dropping it closes its channels, so that no other rank
/// blocks on it.
pub(crate) struct ThreadGroup {
    rank: usize,
    world_size: usize,
    peers: Vec<(Sender<Tensors>, Receiver<Tensors>)>,
}

/// Returns rank 0 of a group of `world_size`, and the other ranks.
pub(crate) fn create_thread_group(world_size: usize) -> (ThreadGroup, Vec<ThreadGroup>) {
    let mut root = ThreadGroup { rank: 0, world_size, peers: Vec::new() };
    let mut workers = Vec::new();
    for rank in 1..world_size {
        let ((to_root, from_worker), (to_worker, from_root)) = (channel(), channel());
        root.peers.push((to_worker, from_worker));
        workers.push(ThreadGroup { rank, world_size, peers: vec![(to_root, from_root)] });
    }
    (root, workers)
}

impl ThreadGroup {
    fn send_to_peers(&self, tensors: &Tensors) -> Result<()> {
        for (sender, _) in &self.peers {
            sender.send(tensors.clone()).or(Err(Error::RankDisconnected))?;
        }
        Ok(())
    }

    /// Folds each peer's tensors into `tensors` with `combine(received, local)`.
    fn receive_from_peers(
        &self,
        mut tensors: Tensors,
        combine: fn(Tensor<1>, Tensor<1>) -> Tensor<1>,
    ) -> Result<Tensors> {
        for (_, receiver) in &self.peers {
            let pairs = receiver.recv().or(Err(Error::RankDisconnected))?.into_iter().zip(tensors);
            tensors = pairs
                .map(|(received, local)| combine(received.to_device(&local.device()), local))
                .collect();
        }
        Ok(tensors)
    }
}

impl ProcessGroup for ThreadGroup {
    fn rank(&self) -> usize {
        self.rank
    }

    fn world_size(&self) -> usize {
        self.world_size
    }

    fn all_reduce(&self, tensors: Tensors) -> Result<Tensors> {
        if self.rank == 0 {
            let sums = self.receive_from_peers(tensors, Tensor::add)?;
            self.send_to_peers(&sums)?;
            Ok(sums)
        } else {
            self.send_to_peers(&tensors)?;
            self.receive_from_peers(tensors, |sum, _| sum)
        }
    }
}

#[test]
fn barrier_fails_when_a_rank_disconnects() {
    let (root, mut workers) = create_thread_group(3);
    drop(workers.pop());
    let worker = std::thread::spawn(move || workers[0].barrier());
    assert!(matches!(root.barrier(), Err(Error::RankDisconnected)));
    drop(root);
    assert!(matches!(worker.join().unwrap(), Err(Error::RankDisconnected)));
}
