//! Label maps in protobuf text: `label { name: "stand" label_id: 12 }`, or `item` with `id`.

use super::parsed::ParseResult;
use crate::table::parse_u32;
use crate::{Label, ParseError};

pub fn is_pbtxt(text: &str) -> bool {
    find_first_block(text).is_some()
}

pub fn parse(text: &str) -> ParseResult<Vec<(u64, Label)>> {
    let (title, remaining) = text.split_at(find_first_block(text).unwrap_or(0));
    // Text before the first block is a title, unless its braces indicate a malformed block.
    if let Some(index) = title
        .lines()
        .position(|line| !line.trim_start().starts_with('#') && line.contains(['{', '}']))
    {
        return Err((index as u64 + 1, NOT_A_BLOCK));
    }
    let mut tokenizer = Tokenizer { remaining, line: title.matches('\n').count() as u64 + 1 };
    let mut labels = Vec::new();
    loop {
        match parse_next_label(&mut tokenizer) {
            Ok(Some(label)) => labels.push(label),
            Ok(None) => return Ok(labels),
            Err(error) => return Err((tokenizer.line, error)),
        }
    }
}

const NOT_A_BLOCK: ParseError =
    ParseError::InvalidFormat("expected `item {` or `label {` to start an action");
const UNCLOSED_BLOCK: ParseError =
    ParseError::InvalidFormat("expected `key: value` or `}`; check for a missing brace or quote");

fn is_block_name(word: &str) -> bool {
    word.eq_ignore_ascii_case("item") || word.eq_ignore_ascii_case("label")
}

/// Returns the byte offset of the line on which the first block starts.
fn find_first_block(text: &str) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let word = line.split(['{', ':']).next().unwrap_or_default();
        let get_text_after_word = || {
            text[offset + word.len()..].trim_start_matches(|c: char| c.is_whitespace() || c == ':')
        };
        if is_block_name(word.trim()) && get_text_after_word().starts_with('{') {
            return Some(offset);
        }
        offset += line.len();
    }
    None
}

fn parse_next_label(tokenizer: &mut Tokenizer) -> Result<Option<(u64, Label)>, ParseError> {
    match tokenizer.next_token()? {
        None => return Ok(None),
        Some(Token::Text(word))
            if is_block_name(&word) && tokenizer.next_token()? == Some(Token::Open) => {}
        Some(_) => return Err(NOT_A_BLOCK),
    }
    let line = tokenizer.line;
    let (mut id, mut name, mut display_name) = (None, None, None);
    loop {
        let key = match tokenizer.next_token()? {
            Some(Token::Close) => break,
            Some(Token::Text(key)) => key.to_ascii_lowercase(),
            _ => return Err(UNCLOSED_BLOCK),
        };
        let Some(Token::Text(value)) = tokenizer.next_token()? else {
            return Err(UNCLOSED_BLOCK);
        };
        let is_duplicate_key = match &key[..] {
            "id" | "label_id" => id.replace(parse_u32("action id", &value)?).is_some(),
            "name" => name.replace(value).is_some(),
            "display_name" => display_name.replace(value).is_some(),
            _ => false,
        };
        if is_duplicate_key {
            return Err(ParseError::invalid_value(
                "key",
                &key,
                "occurs twice in one block; check for a missing brace",
            ));
        }
    }
    match (id, display_name.or(name)) {
        (Some(id), Some(name)) => Ok(Some((line, Label { id, name }))),
        _ => Err(ParseError::InvalidFormat("the block that ends here needs both a name and an id")),
    }
}

#[derive(PartialEq)]
enum Token {
    Open,
    Close,
    /// A word, a number or the content of a string.
    Text(String),
}

struct Tokenizer<'a> {
    remaining: &'a str,
    line: u64,
}

impl Tokenizer<'_> {
    fn next_token(&mut self) -> Result<Option<Token>, ParseError> {
        let is_delimiter = |c: char| c.is_whitespace() || ":,;\u{feff}".contains(c);
        loop {
            let Some(first) = self.remaining.chars().next() else {
                return Ok(None);
            };
            let token_start = self.remaining;
            self.remaining = &token_start[first.len_utf8()..];
            let token = match first {
                '#' => {
                    self.remaining = self.remaining.trim_start_matches(|c| c != '\n');
                    continue;
                }
                '{' => Token::Open,
                '}' => Token::Close,
                '"' | '\'' => Token::Text(self.read_string(first)?),
                '“' => Token::Text(self.read_string('”')?),
                _ if is_delimiter(first) => {
                    self.line += u64::from(first == '\n' && !self.remaining.is_empty());
                    continue;
                }
                _ => {
                    let end = token_start.find(|c| is_delimiter(c) || "{}#\"'".contains(c));
                    let (word, remaining) = token_start.split_at(end.unwrap_or(token_start.len()));
                    self.remaining = remaining;
                    Token::Text(word.to_owned())
                }
            };
            return Ok(Some(token));
        }
    }

    /// Reads a string literal up to the closing `quote`. Protobuf's own writer emits non-ASCII
    /// characters as escaped bytes.
    fn read_string(&mut self, quote: char) -> Result<String, ParseError> {
        let mut bytes = Vec::new();
        loop {
            match self.take_char() {
                None | Some('\n') => {
                    return Err(ParseError::InvalidFormat("a quote is not closed on this line"));
                }
                Some(c) if c == quote => {
                    return String::from_utf8(bytes).map_err(|_| ParseError::InvalidEncoding);
                }
                Some('\\') => self.read_escape(&mut bytes).ok_or(ParseError::InvalidFormat(
                    "the escape sequence is invalid; write \\\\ for a backslash",
                ))?,
                Some(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }

    fn read_escape(&mut self, bytes: &mut Vec<u8>) -> Option<()> {
        if let Some(code) = self.take_digits(8, 3) {
            bytes.push(code.try_into().ok()?);
            return Some(());
        }
        match self.take_char()? {
            'x' => bytes.push(self.take_digits(16, 2)?.try_into().ok()?),
            'u' => bytes
                .extend(char::from_u32(self.take_digits(16, 4)?)?.encode_utf8(&mut [0; 4]).bytes()),
            'n' | 'r' | 't' => bytes.push(b' '),
            c @ ('\\' | '"' | '\'' | '?') => bytes.push(c as u8),
            _ => return None,
        }
        Some(())
    }

    fn take_char(&mut self) -> Option<char> {
        let next = self.remaining.chars().next()?;
        self.remaining = &self.remaining[next.len_utf8()..];
        Some(next)
    }

    fn take_digits(&mut self, radix: u32, max_count: usize) -> Option<u32> {
        let count =
            self.remaining.chars().take(max_count).take_while(|c| c.is_digit(radix)).count();
        let (digits, remaining) = self.remaining.split_at(count);
        self.remaining = remaining;
        u32::from_str_radix(digits, radix).ok()
    }
}
