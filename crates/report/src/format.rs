//! Formatting of numbers and terminal lines.

/// Formats a fraction as a percentage, without the `%`.
pub fn format_percent(fraction: f64) -> String {
    format!("{:.2}", fraction * 100.0)
}

/// Formats a difference of fractions in percentage points, with its sign.
pub fn format_percentage_points(difference: f64) -> String {
    format!("{:+.2}", difference * 100.0)
}

/// Formats `number` with thousands separators: `2,034,500`.
pub fn format_integer(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", format_integer(thousands), number % 1000),
    }
}

/// Formats `number` with `noun` in the singular or plural: `1 row`, `1,024 rows`.
pub fn format_count(number: usize, noun: &str) -> String {
    let suffix = match number {
        1 => "",
        _ if noun.ends_with(['s', 'x']) => "es",
        _ => "s",
    };
    format!("{} {noun}{suffix}", format_integer(number))
}

/// Joins `lines`, escaping control characters so that input text cannot move the cursor or start a
/// new line.
pub fn join_terminal_lines(lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines {
        for character in line.trim_end().chars() {
            if character.is_control() {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        text.push('\n');
    }
    text
}
