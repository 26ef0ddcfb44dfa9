//! Decoding of plain values and NumPy arrays from a loaded pickle.

use std::borrow::Cow;
use std::cell::Cell;

use sfmvit_core::widen;

use super::machine::{Global, Object, Pickle, Value};
use crate::{ParseError, limits};

const INVALID_ARRAY: ParseError =
    ParseError::InvalidFormat("expected numbers, as a list or a NumPy array of floats or integers");

pub struct View<'a> {
    pickle: Pickle<'a>,
    /// The number of values that may still be read. A pickle can reference one large object many
    /// times.
    remaining_budget: Cell<usize>,
}

struct Array {
    shape: Vec<usize>,
    /// In row-major order.
    numbers: Vec<f64>,
}

impl<'a> View<'a> {
    pub fn new(pickle: Pickle<'a>, file_size: usize) -> Self {
        Self {
            pickle,
            remaining_budget: Cell::new(file_size.saturating_mul(limits::MAX_PICKLE_EXPANSION)),
        }
    }

    pub fn root(&self) -> Value {
        self.pickle.root
    }

    pub fn is_dict(&self, value: Value) -> bool {
        matches!(self.get_object(value), Some(Object::Dict(_)))
    }

    /// Reads the items of a list or tuple.
    pub fn read_list(&self, value: Value) -> Result<&[Value], ParseError> {
        let Some(Object::List(items)) = self.get_object(value) else {
            return Err(ParseError::InvalidFormat("expected a list"));
        };
        self.consume_budget(items.len())?;
        Ok(items)
    }

    pub fn read_entries(&self, value: Value) -> Result<&[[Value; 2]], ParseError> {
        let Some(Object::Dict(items)) = self.get_object(value) else {
            return Err(ParseError::InvalidFormat("expected a dict"));
        };
        self.consume_budget(items.len() / 2)?;
        Ok(items.as_chunks().0)
    }

    pub fn read_optional_field(&self, dict: Value, key: &str) -> Result<Option<Value>, ParseError> {
        let entry = self
            .read_entries(dict)?
            .iter()
            .rfind(|[name, _]| self.get_string_bytes(*name) == Some(key.as_bytes()));
        Ok(entry.map(|[_, value]| *value))
    }

    pub fn read_field(&self, dict: Value, key: &str) -> Result<Value, ParseError> {
        self.read_optional_field(dict, key)?
            .ok_or_else(|| ParseError::invalid_value("key", key, "is missing"))
    }

    pub fn read_text(&self, value: Value) -> Result<&str, ParseError> {
        let bytes =
            self.get_string_bytes(value).ok_or(ParseError::InvalidFormat("expected a string"))?;
        self.consume_budget(bytes.len())?;
        str::from_utf8(bytes).map_err(|_| ParseError::InvalidEncoding)
    }

    /// Reads a Python number or a NumPy scalar.
    pub fn read_number(&self, value: Value) -> Result<f64, ParseError> {
        match (value, self.get_object(value)) {
            (Value::Int(number), _) => Ok(number as f64),
            (Value::Float(number), _) => Ok(number),
            (_, Some(Object::Call(Global::Scalar, call))) => match self.read_list(call[0])? {
                &[dtype, data] => {
                    self.decode_buffer(dtype, data)?.first().copied().ok_or(INVALID_ARRAY)
                }
                _ => Err(INVALID_ARRAY),
            },
            _ => Err(ParseError::InvalidFormat("expected a number")),
        }
    }

    /// Reads a list of numbers or a one-dimensional array.
    pub fn read_numbers(&self, value: Value) -> Result<Vec<f64>, ParseError> {
        match self.get_object(value) {
            Some(Object::List(_)) => {
                self.read_list(value)?.iter().map(|&item| self.read_number(item)).collect()
            }
            _ => Some(self.read_array(value)?)
                .filter(|array| array.shape.len() == 1)
                .map(|array| array.numbers)
                .ok_or(INVALID_ARRAY),
        }
    }

    /// Reads a list of lists of numbers, or a two-dimensional array.
    pub fn read_rows(&self, value: Value) -> Result<Vec<Vec<f64>>, ParseError> {
        if let Some(Object::List(_)) = self.get_object(value) {
            return self.read_list(value)?.iter().map(|&row| self.read_numbers(row)).collect();
        }
        let Array { shape, numbers } = self.read_array(value)?;
        match shape[..] {
            _ if numbers.is_empty() => Ok(Vec::new()),
            [width] | [_, width] => Ok(numbers.chunks(width).map(<[f64]>::to_vec).collect()),
            _ => Err(INVALID_ARRAY),
        }
    }

    fn read_array(&self, value: Value) -> Result<Array, ParseError> {
        let (shape, dtype, data, is_column_major) = match self.get_object(value) {
            Some(Object::Call(Global::Reconstruct, call)) => {
                match self.read_list(*call.get(1).ok_or(INVALID_ARRAY)?)? {
                    &[_, shape, dtype, fortran_order, data] => {
                        (shape, dtype, data, self.read_number(fortran_order)? != 0.0)
                    }
                    _ => return Err(INVALID_ARRAY),
                }
            }
            Some(Object::Call(Global::FromBuffer, call)) => match self.read_list(call[0])? {
                &[data, dtype, shape, order] => (shape, dtype, data, self.read_text(order)? == "F"),
                _ => return Err(INVALID_ARRAY),
            },
            _ => return Err(INVALID_ARRAY),
        };
        let to_dimension = |&dimension| {
            if let Value::Int(dimension) = dimension {
                usize::try_from(dimension).ok()
            } else {
                None
            }
        };
        let shape: Vec<usize> = self
            .read_list(shape)?
            .iter()
            .map(to_dimension)
            .collect::<Option<_>>()
            .ok_or(INVALID_ARRAY)?;
        let mut numbers = self.decode_buffer(dtype, data)?;
        if shape.iter().try_fold(1, |count: usize, &dimension| count.checked_mul(dimension))
            != Some(numbers.len())
        {
            return Err(INVALID_ARRAY);
        }
        if let (true, &[rows, columns]) = (is_column_major, &shape[..]) {
            numbers = (0..numbers.len())
                .map(|index| numbers[index % columns * rows + index / columns])
                .collect();
        }
        Ok(Array { shape, numbers })
    }

    fn decode_buffer(&self, dtype: Value, data: Value) -> Result<Vec<f64>, ParseError> {
        let Some(Object::Call(Global::Dtype, call)) = self.get_object(dtype) else {
            return Err(INVALID_ARRAY);
        };
        let read_dtype_item = |part: usize, index: usize| {
            let items = self.read_list(*call.get(part).ok_or(INVALID_ARRAY)?)?;
            self.read_text(*items.get(index).ok_or(INVALID_ARRAY)?)
        };
        let (kind, is_big_endian) = (read_dtype_item(0, 0)?, read_dtype_item(1, 1)? == ">");
        let data = self.read_bytes(data)?;
        match kind {
            "f8" => decode_items(&data, is_big_endian, f64::from_le_bytes),
            "f4" => decode_items(&data, is_big_endian, |bytes| widen(f32::from_le_bytes(bytes))),
            "f2" => {
                decode_items(&data, is_big_endian, |bytes| decode_f16(u16::from_le_bytes(bytes)))
            }
            "i8" => decode_items(&data, is_big_endian, |bytes| i64::from_le_bytes(bytes) as f64),
            "i4" => decode_items(&data, is_big_endian, |bytes| i32::from_le_bytes(bytes).into()),
            _ => Err(ParseError::invalid_value(
                "NumPy type",
                kind,
                "is not supported; save the array as float32 or float64",
            )),
        }
    }

    fn read_bytes(&self, value: Value) -> Result<Cow<'_, [u8]>, ParseError> {
        match self.get_object(value) {
            Some(Object::Bytes(bytes)) => {
                self.consume_budget(bytes.len()).map(|()| Cow::from(&**bytes))
            }
            // Protocols 0 to 2 have no bytes opcode: they encode bytes as a Latin-1 string, or as `bytes()`
            // if empty.
            Some(Object::Call(Global::Encode, call)) => {
                let text =
                    self.read_text(*self.read_list(call[0])?.first().ok_or(INVALID_ARRAY)?)?;
                text.chars().map(|c| u8::try_from(c).map_err(|_| INVALID_ARRAY)).collect()
            }
            Some(Object::Call(Global::Bytes, _)) => Ok(Cow::default()),
            _ => Err(INVALID_ARRAY),
        }
    }

    /// Accepts bytes too, because Python 2 pickles `str` as bytes.
    fn get_string_bytes(&self, value: Value) -> Option<&[u8]> {
        match self.get_object(value)? {
            Object::Text(text) => Some(text.as_bytes()),
            Object::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn get_object(&self, value: Value) -> Option<&Object<'a>> {
        if let Value::Object(index) = value { self.pickle.objects.get(index) } else { None }
    }

    fn consume_budget(&self, amount: usize) -> Result<(), ParseError> {
        let error = ParseError::LimitExceeded {
            quantity: "the number of values per byte of the pickle",
            limit: limits::MAX_PICKLE_EXPANSION,
        };
        self.remaining_budget.set(self.remaining_budget.get().checked_sub(amount).ok_or(error)?);
        Ok(())
    }
}

fn decode_items<const N: usize>(
    data: &[u8],
    is_big_endian: bool,
    from_le_bytes: impl Fn([u8; N]) -> f64,
) -> Result<Vec<f64>, ParseError> {
    let (items, []) = data.as_chunks::<N>() else {
        return Err(INVALID_ARRAY);
    };
    let decode_item = |&item: &[u8; N]| {
        let mut bytes = item;
        if is_big_endian {
            bytes.reverse();
        }
        from_le_bytes(bytes)
    };
    Ok(items.iter().map(decode_item).collect())
}

/// Decodes an IEEE 754 half-precision number, as detectors on a GPU produce.
fn decode_f16(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff) / 1024.0;
    let magnitude = match i32::from(bits >> 10 & 0x1f) {
        0 => fraction * 2f64.powi(-14),
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
