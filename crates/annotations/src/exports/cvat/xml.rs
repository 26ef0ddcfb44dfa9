//! Access to XML elements, and errors that name their lines.

use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, FileLocation, ParseError, Result, limits};

/// Parses `text`. A document type definition is an error, so no entity is expanded.
pub fn parse_document<'a>(path: &Path, text: &'a str) -> Result<Document<'a>> {
    let options = ParsingOptions {
        nodes_limit: limits::MAX_XML_NODES,
        attributes_limit: limits::MAX_XML_ATTRIBUTES,
        namespaces_limit: limits::MAX_XML_ATTRIBUTES as _,
        ..ParsingOptions::default()
    };
    Document::parse_with_options(text, options).map_err(|error| {
        let cause = error.to_string();
        ParseError::InvalidExport { format: "CVAT for video", cause }.at(path, FileLocation::File)
    })
}

pub fn iter_children<'a>(
    node: Node<'a, 'a>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

pub fn find_child<'a>(node: Node<'a, 'a>, name: &'static str) -> Option<Node<'a, 'a>> {
    iter_children(node, name).next()
}

/// Returns the trimmed text of `node`.
pub fn get_text<'a>(node: Node<'a, 'a>) -> &'a str {
    node.text().unwrap_or_default().trim()
}

/// Returns the trimmed text of the child `name`, unless it is absent or empty.
pub fn find_text<'a>(node: Node<'a, 'a>, name: &'static str) -> Option<&'a str> {
    find_child(node, name).map(get_text).filter(|text| !text.is_empty())
}

/// Attaches `path` and the line of `node` to `error`.
pub fn locate_error(error: ParseError, path: &Path, node: Node) -> Error {
    let line = node.document().text_pos_at(node.range().start).row;
    error.at(path, FileLocation::Line(line.into()))
}
