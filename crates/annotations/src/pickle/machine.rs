//! A pickle virtual machine that records objects in a flat arena, without recursion or copying.

use std::borrow::Cow;
use std::collections::HashMap;
use std::str::FromStr;

use super::text;
use crate::error::truncate_text;
use crate::{ParseError, limits};

#[derive(Clone, Copy, Debug)]
pub enum Value {
    None,
    Int(i64),
    Float(f64),
    /// An index into [`Pickle::objects`].
    Object(usize),
}

#[derive(Debug)]
pub enum Object<'a> {
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// A list or a tuple.
    List(Vec<Value>),
    /// Alternating keys and values.
    Dict(Vec<Value>),
    Global(Global),
    /// A recorded, unexecuted call: its arguments, then any state that BUILD sets on its result.
    Call(Global, Vec<Value>),
}

/// The allowlist of Python globals, with which plain data is pickled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Global {
    Reconstruct,
    FromBuffer,
    Scalar,
    Dtype,
    Encode,
    Bytes,
    Dict,
    /// A type that occurs only as an argument.
    Type,
}

pub struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: Value,
}

const CORRUPT: ParseError =
    ParseError::InvalidFormat("the pickle is corrupt; copy or write it again");
const TRUNCATED: ParseError =
    ParseError::InvalidFormat("the pickle is truncated; copy or write it again");
const TOO_DEEP: ParseError =
    ParseError::LimitExceeded { quantity: "the pickle's nesting", limit: limits::MAX_PICKLE_DEPTH };

/// Loads a pickle. An error includes the byte offset of the failing opcode.
pub fn load(bytes: &[u8]) -> Result<Pickle<'_>, (usize, ParseError)> {
    let mut machine = Machine { remaining: bytes, ..Machine::default() };
    loop {
        let offset = bytes.len() - machine.remaining.len();
        if let Some(root) = machine.execute_opcode().map_err(|error| (offset, error))? {
            if machine.remaining.first() == Some(&0x80) {
                return Err((
                    offset,
                    ParseError::InvalidFormat(
                        "a second pickle follows the first; merge them into one",
                    ),
                ));
            }
            return Ok(Pickle { objects: machine.objects, root });
        }
    }
}

#[derive(Default)]
struct Machine<'a> {
    remaining: &'a [u8],
    objects: Vec<Object<'a>>,
    depths: Vec<u8>,
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: HashMap<usize, Value>,
}

impl<'a> Machine<'a> {
    /// Executes one opcode. Returns the root value at STOP.
    fn execute_opcode(&mut self) -> Result<Option<Value>, ParseError> {
        let [opcode] = self.read_array()?;
        match opcode {
            b'.' => return self.pop().map(Some), // STOP
            0x80 => match self.read_array()? {
                [2..=5] => {} // PROTO
                _ => {
                    return Err(ParseError::InvalidFormat(
                        "the pickle's protocol is not supported; write it with one of the protocols 2 to 5",
                    ));
                }
            },
            0x95 => _ = self.read_bytes(8)?, // FRAME
            b'(' if self.marks.len() >= limits::MAX_PICKLE_DEPTH => return Err(TOO_DEEP),
            b'(' => self.marks.push(self.stack.len()), // MARK
            b'0' => _ = self.pop()?,                   // POP
            b'1' => _ = self.pop_to_mark()?,           // POP_MARK
            b'p' | b'q' | b'r' | 0x94 => {
                // PUT, BINPUT, LONG_BINPUT, MEMOIZE
                let key = match opcode {
                    b'p' => self.parse_line()?,
                    b'q' => self.read_unsigned(1)?,
                    b'r' => self.read_unsigned(4)?,
                    _ => self.memo.len(),
                };
                self.memo.insert(key, *self.stack.last().ok_or(CORRUPT)?);
            }
            b'a' | b's' => {
                // APPEND, SETITEM
                let items = self.pop_many(if opcode == b'a' { 1 } else { 2 })?;
                self.extend_top(items)?;
            }
            b'e' | b'u' => {
                // APPENDS, SETITEMS
                let items = self.pop_to_mark()?;
                self.extend_top(items)?;
            }
            b'b' => {
                // BUILD
                let state = self.pop_many(1)?;
                self.extend_top(state)?;
            }
            _ => {
                let value = self.build_value(opcode)?;
                if self.stack.len() >= limits::MAX_PICKLE_STACK_SIZE {
                    return Err(ParseError::LimitExceeded {
                        quantity: "the pickle's nesting or longest tuple",
                        limit: limits::MAX_PICKLE_STACK_SIZE,
                    });
                }
                self.stack.push(value);
            }
        }
        Ok(None)
    }

    /// Executes an opcode that pushes a value, and returns that value.
    fn build_value(&mut self, opcode: u8) -> Result<Value, ParseError> {
        let object = match opcode {
            b'N' => return Ok(Value::None),
            0x88 | 0x89 => return Ok(Value::Int((opcode == 0x88).into())), // NEWTRUE, NEWFALSE
            b'K' => return Ok(Value::Int(self.read_unsigned(1)? as i64)),  // BININT1
            b'M' => return Ok(Value::Int(self.read_unsigned(2)? as i64)),  // BININT2
            b'J' => return Ok(Value::Int(i32::from_le_bytes(self.read_array()?).into())), // BININT
            0x8a => return decode_long(self.read_length_prefixed(1)?),     // LONG1
            b'G' => return Ok(Value::Float(f64::from_be_bytes(self.read_array()?))), // BINFLOAT
            b'h' | b'j' => {
                // BINGET, LONG_BINGET
                let key = self.read_unsigned(if opcode == b'h' { 1 } else { 4 })?;
                return self.memo.get(&key).copied().ok_or(CORRUPT);
            }
            b'g' => {
                // GET
                let key: usize = self.parse_line()?;
                return self.memo.get(&key).copied().ok_or(CORRUPT);
            }
            b'I' | b'L' => return text::decode_integer(self.read_line()?).ok_or(CORRUPT), // INT, LONG
            b'F' => return self.parse_line().map(Value::Float),                           // FLOAT
            b'S' => {
                Object::Bytes(text::decode_string(self.read_line_bytes()?).ok_or(CORRUPT)?.into())
            } // STRING
            b'V' => {
                Object::Text(text::decode_unicode(self.read_line_bytes()?).ok_or(CORRUPT)?.into())
            } // UNICODE
            b'd' => Object::Dict(self.pop_to_mark()?),                                    // DICT
            0x98 => return self.pop(), // READONLY_BUFFER
            0x8c => Object::Text(decode_utf8(self.read_length_prefixed(1)?)?.into()), // SHORT_BINUNICODE
            b'X' => Object::Text(decode_utf8(self.read_length_prefixed(4)?)?.into()), // BINUNICODE
            0x8d => Object::Text(decode_utf8(self.read_length_prefixed(8)?)?.into()), // BINUNICODE8
            b'C' | b'U' => Object::Bytes(self.read_length_prefixed(1)?.into()), // SHORT_BINBYTES, SHORT_BINSTRING
            b'B' | b'T' => Object::Bytes(self.read_length_prefixed(4)?.into()), // BINBYTES, BINSTRING
            0x8e | 0x96 => Object::Bytes(self.read_length_prefixed(8)?.into()), // BINBYTES8, BYTEARRAY8
            b']' | b')' => Object::List(Vec::new()), // EMPTY_LIST, EMPTY_TUPLE
            b'}' => Object::Dict(Vec::new()),        // EMPTY_DICT
            b't' | b'l' => Object::List(self.pop_to_mark()?), // TUPLE, LIST
            0x85..=0x87 => Object::List(self.pop_many(usize::from(opcode - 0x84))?), // TUPLE1 to 3
            b'c' => Object::Global(resolve_global(self.read_line()?, self.read_line()?)?), // GLOBAL
            0x93 => {
                // STACK_GLOBAL
                let (name, module) = (self.pop()?, self.pop()?);
                match (self.get_object(module), self.get_object(name)) {
                    (Some(Object::Text(module)), Some(Object::Text(name))) => {
                        Object::Global(resolve_global(module, name)?)
                    }
                    _ => return Err(CORRUPT),
                }
            }
            b'R' => {
                // REDUCE
                let (arguments, callee) = (self.pop()?, self.pop()?);
                match self.get_object(callee) {
                    Some(Object::Global(Global::Dict)) => Object::Dict(Vec::new()),
                    Some(&Object::Global(name)) => Object::Call(name, vec![arguments]),
                    _ => return Err(CORRUPT),
                }
            }
            _ => {
                return Err(ParseError::InvalidFormat(
                    "the pickle is corrupt, or contains types other than lists, dicts, numbers, \
                     strings and NumPy arrays",
                ));
            }
        };
        let depth = match &object {
            Object::List(items) | Object::Dict(items) | Object::Call(_, items) => {
                self.compute_container_depth(items)?
            }
            _ => 0,
        };
        self.objects.push(object);
        self.depths.push(depth);
        Ok(Value::Object(self.objects.len() - 1))
    }

    fn extend_top(&mut self, items: Vec<Value>) -> Result<(), ParseError> {
        let Some(&Value::Object(index)) = self.stack.last() else {
            return Err(CORRUPT);
        };
        self.depths[index] = self.depths[index].max(self.compute_container_depth(&items)?);
        match &mut self.objects[index] {
            Object::Dict(_) if items.len() % 2 == 1 => return Err(CORRUPT),
            Object::List(existing) | Object::Dict(existing) if existing.is_empty() => {
                *existing = items
            }
            Object::List(existing) | Object::Dict(existing) | Object::Call(_, existing) => {
                existing.extend(items)
            }
            _ => return Err(CORRUPT),
        }
        Ok(())
    }

    fn compute_container_depth(&self, items: &[Value]) -> Result<u8, ParseError> {
        let get_depth = |value: &Value| {
            if let Value::Object(index) = value { self.depths[*index] } else { 0 }
        };
        let depth = items.iter().map(get_depth).max().unwrap_or(0) + 1;
        if usize::from(depth) > limits::MAX_PICKLE_DEPTH { Err(TOO_DEEP) } else { Ok(depth) }
    }

    fn get_object(&self, value: Value) -> Option<&Object<'a>> {
        if let Value::Object(index) = value { self.objects.get(index) } else { None }
    }

    fn pop(&mut self) -> Result<Value, ParseError> {
        self.stack.pop().ok_or(CORRUPT)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Value>, ParseError> {
        let start = self.stack.len().checked_sub(count).ok_or(CORRUPT)?;
        Ok(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Value>, ParseError> {
        let mark = self.marks.pop().ok_or(CORRUPT)?;
        self.pop_many(self.stack.len().checked_sub(mark).ok_or(CORRUPT)?)
    }

    fn read_bytes(&mut self, count: usize) -> Result<&'a [u8], ParseError> {
        self.remaining.split_off(..count).ok_or(TRUNCATED)
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], ParseError> {
        self.read_bytes(N)?.try_into().map_err(|_| TRUNCATED)
    }

    fn read_unsigned(&mut self, width: usize) -> Result<usize, ParseError> {
        let mut bytes = [0; 8];
        bytes[..width].copy_from_slice(self.read_bytes(width)?);
        u64::from_le_bytes(bytes).try_into().map_err(|_| TRUNCATED)
    }

    /// Reads length-prefixed bytes, whose prefix is `width` bytes wide.
    fn read_length_prefixed(&mut self, width: usize) -> Result<&'a [u8], ParseError> {
        let count = self.read_unsigned(width)?;
        self.read_bytes(count)
    }

    /// Reads a line without its ending, which a checkout on Windows may have converted to CRLF.
    fn read_line_bytes(&mut self) -> Result<&'a [u8], ParseError> {
        let end = self.remaining.iter().position(|&byte| byte == b'\n').ok_or(TRUNCATED)?;
        let line = &self.read_bytes(end + 1)?[..end];
        Ok(line.strip_suffix(b"\r").unwrap_or(line))
    }

    fn read_line(&mut self) -> Result<&'a str, ParseError> {
        decode_utf8(self.read_line_bytes()?)
    }

    fn parse_line<T: FromStr>(&mut self) -> Result<T, ParseError> {
        self.read_line()?.parse().map_err(|_| CORRUPT)
    }
}

fn decode_utf8(bytes: &[u8]) -> Result<&str, ParseError> {
    str::from_utf8(bytes).map_err(|_| CORRUPT)
}

/// Decodes a little-endian two's complement integer.
fn decode_long(bytes: &[u8]) -> Result<Value, ParseError> {
    let is_negative = bytes.last().is_some_and(|&high_byte| high_byte >= 0x80);
    let mut extended = [if is_negative { 0xff } else { 0 }; 8];
    let low_bytes = extended
        .get_mut(..bytes.len())
        .ok_or(ParseError::InvalidFormat("the pickle contains an integer wider than 64 bits"))?;
    low_bytes.copy_from_slice(bytes);
    Ok(Value::Int(i64::from_le_bytes(extended)))
}

fn resolve_global(module: &str, name: &str) -> Result<Global, ParseError> {
    Ok(match (module, name) {
        ("numpy.core.multiarray" | "numpy._core.multiarray", "_reconstruct") => Global::Reconstruct,
        ("numpy.core.multiarray" | "numpy._core.multiarray", "scalar") => Global::Scalar,
        ("numpy.core.numeric" | "numpy._core.numeric", "_frombuffer") => Global::FromBuffer,
        ("numpy", "dtype") => Global::Dtype,
        ("_codecs", "encode") => Global::Encode,
        ("builtins" | "__builtin__", "bytes") => Global::Bytes,
        ("collections", "OrderedDict" | "defaultdict") => Global::Dict,
        ("numpy", "ndarray") | ("builtins" | "__builtin__", "list" | "dict") => Global::Type,
        _ => {
            return Err(ParseError::UnsupportedPickleGlobal(format!(
                "{}.{}",
                truncate_text(module),
                truncate_text(name)
            )));
        }
    })
}
