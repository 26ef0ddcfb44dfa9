//! HTML building blocks: the page, cards, notes, tables and escaping.

use sfmvit_files::GENERATOR_MARK;

/// Renders a complete page. `title` is plain text and `body` is HTML.
pub fn render_page(title: &str, body: &str) -> String {
    let title = escape_html(title);
    let style = include_str!("style.css");
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="generator" content="{GENERATOR_MARK}">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"#
    )
}

pub fn render_card(title: &str, value: &str, detail: &str) -> String {
    let [title, value, detail] = [title, value, detail].map(escape_html);
    format!(
        r#"<div class="card"><p>{title}</p><p class="score">{value}</p><p class="muted">{detail}</p></div>"#
    )
}

pub fn render_note(text: &str) -> String {
    format!(r#"<p class="note">{}</p>"#, escape_html(text))
}

pub fn render_bar(fraction: f64) -> String {
    format!(
        r#"<div class="track"><div class="bar" style="width:{}"></div></div>"#,
        format_css_percentage(fraction)
    )
}

pub fn render_table(row_header: &str, headings: &[&str], rows: &str) -> String {
    let headings: String = headings
        .iter()
        .map(|heading| format!(r#"<th scope="col" class="number">{heading}</th>"#))
        .collect();
    format!(
        r#"<table><thead><tr><th scope="col">{row_header}</th>{headings}<td class="bars"></td></tr></thead><tbody>{rows}</tbody></table>"#
    )
}

pub fn render_table_row(row_header: &str, numbers: &[String], bar: &str) -> String {
    let numbers: String =
        numbers.iter().map(|number| format!(r#"<td class="number">{number}</td>"#)).collect();
    format!(
        "<tr><th scope=\"row\">{}</th>{numbers}<td class=\"bars\">{bar}</td></tr>\n",
        render_name(row_header)
    )
}

/// Escapes a name and isolates it, so that a right-to-left name cannot reorder the text around it.
pub fn render_name(text: &str) -> String {
    format!("<bdi>{}</bdi>", escape_html(text))
}

/// Formats a fraction as a CSS or SVG percentage.
pub fn format_css_percentage(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

/// Escapes `text` for element content and quoted attribute values.
pub fn escape_html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ if character.is_control() => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}
