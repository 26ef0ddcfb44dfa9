//! The arguments of protocol 0's opcodes, which are lines of text.

use super::machine::Value;

/// Decodes the argument of INT or LONG. Booleans are written as `00` and `01`.
pub fn decode_integer(line: &str) -> Option<Value> {
    line.strip_suffix('L').unwrap_or(line).parse().ok().map(Value::Int)
}

/// Decodes the argument of STRING: a quoted Python 2 `str` literal.
pub fn decode_string(line: &[u8]) -> Option<Vec<u8>> {
    let ([b'\'', content @ .., b'\''] | [b'"', content @ .., b'"']) = line else { return None };
    let (mut remaining, mut bytes) = (content, Vec::new());
    while let Some(&byte) = remaining.split_off_first() {
        bytes.push(match byte {
            b'\\' => match *remaining.split_off_first()? {
                b'x' => read_hexadecimal(&mut remaining, 2)? as u8,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                escaped @ (b'\\' | b'\'' | b'"') => escaped,
                _ => return None,
            },
            _ => byte,
        });
    }
    Some(bytes)
}

/// Decodes the argument of UNICODE: Latin-1 with `\u` and `\U` escapes.
pub fn decode_unicode(mut remaining: &[u8]) -> Option<String> {
    let mut text = String::new();
    while let Some(&byte) = remaining.split_off_first() {
        text.push(match (byte, remaining) {
            (b'\\', [marker @ (b'u' | b'U'), digits @ ..]) => {
                remaining = digits;
                let digit_count = if *marker == b'u' { 4 } else { 8 };
                char::from_u32(read_hexadecimal(&mut remaining, digit_count)?)?
            }
            _ => char::from(byte),
        });
    }
    Some(text)
}

fn read_hexadecimal(remaining: &mut &[u8], digit_count: usize) -> Option<u32> {
    let mut digits = remaining.split_off(..digit_count)?.iter();
    digits.try_fold(0, |value, &digit| Some(value << 4 | char::from(digit).to_digit(16)?))
}
