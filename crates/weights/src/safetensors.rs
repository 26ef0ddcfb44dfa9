//! Reading and writing safetensors files, one tensor at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use sfmvit_files::{AtomicFile, WriteError};

use crate::dtype::StorageDtype;
use crate::error::{Error, Result};
use crate::tensor::LazyTensor;
use crate::weights::Weights;

/// The limit in the format's specification.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// One file handle for all tensors, so that they come from one version if the path is replaced.
struct Reader {
    file: Mutex<File>,
    path: PathBuf,
    data_offset: u64,
}

impl Reader {
    fn read_range(&self, name: &str, info: &TensorInfo, range: Range<usize>) -> Result<Vec<f32>> {
        let dtype = match info.dtype {
            Dtype::F32 => StorageDtype::F32,
            Dtype::BF16 => StorageDtype::Bf16,
            Dtype::F16 => StorageDtype::F16,
            other => {
                let cause = format!("`{name}` has dtype {other:?}; expected F32, BF16 or F16");
                return Err(Error::from_corrupt_file(&self.path, cause));
            }
        };
        let start = info.data_offsets.0 + range.start * info.dtype.bitsize() / 8;
        let mut offset = self.data_offset + start as u64;
        let read_exact = |buffer: &mut [u8]| {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(offset))?;
            offset += buffer.len() as u64;
            file.read_exact(buffer)
        };
        dtype.read_values(range.len(), read_exact).map_err(Error::from_read_error(&self.path))
    }
}

pub(crate) fn open(path: &Path) -> Result<Weights> {
    let mut file = File::open(path).map_err(Error::from_read_error(path))?;
    let file_size = file.metadata().map_err(Error::from_read_error(path))?.len();
    let mut header_size = [0; 8];
    file.read_exact(&mut header_size).map_err(|cause| Error::from_corrupt_file(path, cause))?;
    let header_size = u64::from_le_bytes(header_size);
    let max_header_size = MAX_HEADER_BYTES.min(file_size);
    if header_size > max_header_size {
        let cause = format!("the header size is {header_size}; expected at most {max_header_size}");
        return Err(Error::from_corrupt_file(path, cause));
    }
    let header: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(header_size)))
        .map_err(|cause| Error::from_corrupt_file(path, cause))?;
    let data_offset = 8 + header_size;
    let expected_size = data_offset.saturating_add(header.data_len() as u64);
    if file_size != expected_size {
        let cause = format!("the file has {file_size} bytes; its header declares {expected_size}");
        return Err(Error::from_corrupt_file(path, cause));
    }

    let reader = Arc::new(Reader { file: Mutex::new(file), path: path.into(), data_offset });
    let metadata = header.metadata().clone().unwrap_or_default();
    let mut weights = Weights { path: path.into(), metadata, ..Weights::default() };
    for (name, info) in header.tensors() {
        let (reader, info, stored_name) = (reader.clone(), info.clone(), name.clone());
        let tensor = LazyTensor::with_random_access(info.shape.clone(), move |range| {
            reader.read_range(&stored_name, &info, range)
        });
        weights.tensors.insert(name, tensor);
    }
    Ok(weights)
}

impl Weights {
    /// Writes a safetensors file atomically. Tensors with one axis, such as biases, are always f32.
    pub fn save(&self, path: impl AsRef<Path>, dtype: StorageDtype) -> Result<()> {
        let path = path.as_ref();
        let mut file = AtomicFile::create(path)?;
        self.write(&mut file, path, dtype)?;
        Ok(file.commit()?)
    }

    /// Writes the content of a safetensors file to `writer`. `path` is used only in errors.
    pub fn write(&self, writer: &mut impl Write, path: &Path, dtype: StorageDtype) -> Result<()> {
        let mut entries = Vec::new();
        for (name, tensor) in &self.tensors {
            let dtype = if tensor.shape().len() > 1 { dtype } else { StorageDtype::F32 };
            entries.push((name, tensor, dtype));
        }
        // Writing the f32 tensors first keeps every tensor aligned.
        entries.sort_by_key(|&(.., dtype)| dtype != StorageDtype::F32);

        let to_error = |cause| WriteError::new(path, cause);
        let header = self.encode_header(&entries).map_err(to_error)?;
        let mut write_all = |bytes: &[u8]| writer.write_all(bytes).map_err(to_error);
        write_all(&(header.len() as u64).to_le_bytes())?;
        write_all(&header)?;
        for (name, tensor, dtype) in entries {
            let values = tensor.read()?;
            let half_bits: Vec<u16> = match dtype {
                StorageDtype::F32 => {
                    write_all(bytemuck::cast_slice(&values))?;
                    continue;
                }
                StorageDtype::Bf16 => {
                    values.iter().map(|&value| bf16::from_f32(value).to_bits()).collect()
                }
                StorageDtype::F16 if values.iter().any(|value| value.abs() > f16::MAX.to_f32()) => {
                    return Err(Error::Overflow { name: name.clone() });
                }
                StorageDtype::F16 => {
                    values.iter().map(|&value| f16::from_f32(value).to_bits()).collect()
                }
            };
            write_all(bytemuck::cast_slice(&half_bits))?;
        }
        Ok(())
    }

    /// The JSON header for `entries` in this order, padded to a multiple of 8 bytes.
    fn encode_header(
        &self,
        entries: &[(&String, &LazyTensor, StorageDtype)],
    ) -> io::Result<Vec<u8>> {
        let (mut infos, mut start) = (Vec::new(), 0);
        for &(name, tensor, dtype) in entries {
            let dtype = match dtype {
                StorageDtype::F32 => Dtype::F32,
                StorageDtype::Bf16 => Dtype::BF16,
                StorageDtype::F16 => Dtype::F16,
            };
            let end = start + tensor.count_values() * dtype.bitsize() / 8;
            let shape = tensor.shape().into();
            infos.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
            start = end;
        }
        let metadata = (!self.metadata.is_empty()).then(|| self.metadata.clone());
        let header = Metadata::new(metadata, infos).map_err(io::Error::other)?;
        // A JSON value has sorted keys, where the metadata's hash map has a new order in each process.
        let mut bytes = serde_json::to_vec(&serde_json::to_value(&header)?)?;
        bytes.resize(bytes.len().next_multiple_of(8), b' ');
        Ok(bytes)
    }
}
