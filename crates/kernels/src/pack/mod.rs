//! Packing `f32` operands into the 32-bit words that the microkernel reads.
//!
//! Some loops rely on auto-vectorisation, so call these functions inside `dispatch!`.

mod column_major;
mod quantize;
mod row_major;

pub(crate) use column_major::{pack_columns, quantize_i16_pair, write_pair_corrections};
pub(crate) use quantize::{invert_scale, round_to_byte};
pub(crate) use row_major::{pack_ones, pack_panel, pack_row, panel_scratch_len};
