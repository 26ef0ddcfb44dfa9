//! A tensor whose values are read on demand.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;

type ReadAll = dyn Fn() -> Result<Vec<f32>> + Send + Sync;
type ReadRange = dyn Fn(Range<usize>) -> Result<Vec<f32>> + Send + Sync;

/// A shape, and a function that reads the values in row-major order. Cloning is cheap.
#[derive(Clone)]
pub struct LazyTensor {
    shape: Vec<usize>,
    read_all: Arc<ReadAll>,
    /// Reads a range of the values, if the file format allows random access.
    read_range: Option<Arc<ReadRange>>,
    /// The version of the file that the values come from, and the tensor's name in it.
    pub(crate) source_id: Option<Arc<str>>,
}

impl LazyTensor {
    /// A tensor for which `read_all` returns as many values as `shape` has elements.
    pub fn new(
        shape: impl Into<Vec<usize>>,
        read_all: impl Fn() -> Result<Vec<f32>> + Send + Sync + 'static,
    ) -> Self {
        let read_all = Arc::new(read_all);
        Self { shape: shape.into(), read_all, read_range: None, source_id: None }
    }

    /// A tensor of zeros.
    pub fn zeros(shape: &[usize]) -> Self {
        let value_count = shape.iter().product();
        Self::new(shape, move || Ok(vec![0.0; value_count]))
    }

    pub(crate) fn with_random_access(
        shape: Vec<usize>,
        read_range: impl Fn(Range<usize>) -> Result<Vec<f32>> + Send + Sync + 'static,
    ) -> Self {
        let (read_range, value_count) = (Arc::new(read_range), shape.iter().product());
        Self {
            read_range: Some(read_range.clone()),
            ..Self::new(shape, move || read_range(0..value_count))
        }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values.
    pub fn count_values(&self) -> usize {
        self.shape.iter().product()
    }

    /// Reads all values.
    pub fn read(&self) -> Result<Vec<f32>> {
        (self.read_all)()
    }

    /// The same values in `shape`, which must have as many elements.
    pub fn reshape(self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self }
    }

    /// A tensor of `shape` whose values `transform` computes from this one's.
    pub fn map(
        self,
        shape: &[usize],
        transform: impl Fn(Vec<f32>) -> Vec<f32> + Send + Sync + 'static,
    ) -> Self {
        Self {
            source_id: self.source_id.clone(),
            ..Self::new(shape, move || self.read().map(&transform))
        }
    }

    /// The rows of a matrix at `row_indices`, which must be in range. From a safetensors file, no
    /// other row is read.
    pub fn select_rows(self, row_indices: Vec<usize>) -> Self {
        let width = self.shape[1];
        Self::new([row_indices.len(), width], move || {
            let ranges = row_indices.iter().map(|row| row * width..(row + 1) * width);
            let Some(read_range) = &self.read_range else {
                let values = self.read()?;
                return Ok(ranges.flat_map(|range| &values[range]).copied().collect());
            };
            let mut values = Vec::with_capacity(row_indices.len() * width);
            for range in ranges {
                values.extend(read_range(range)?);
            }
            Ok(values)
        })
    }
}

impl fmt::Debug for LazyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LazyTensor({:?})", self.shape)
    }
}
