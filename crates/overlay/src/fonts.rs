//! Loads the primary and built-in fonts. System fonts are loaded later, on demand.

use std::path::Path;
use std::sync::Arc;

use cosmic_text::fontdb::{Database, FaceInfo, Language, Source};
use cosmic_text::{FontSystem, Stretch, Style, Weight};

use crate::error::{Error, Result};

/// The family that the primary font is registered under, so that no system font can shadow it.
pub(crate) const PRIMARY_FAMILY: &str = "sfmvit primary";

/// The primary font's size and ascent for a line height of 1.
#[derive(Clone, Copy)]
pub(crate) struct LineMetrics {
    pub font_size: f32,
    pub ascent: f32,
}

/// Loads the font at `path` as the primary font, or else DejaVu Sans, which is always a fallback.
pub(crate) fn load_fonts(path: Option<&Path>) -> Result<(FontSystem, LineMetrics)> {
    let built_in = Source::Binary(Arc::new(dejavu::sans::regular()));
    let Some(path) = path else {
        return Ok(create_font_system(built_in).expect("DejaVu Sans is a valid font"));
    };
    let to_error = |reason: String| Error::Font { path: path.into(), reason };
    let data = std::fs::read(path).map_err(|error| to_error(error.to_string()))?;
    let (mut fonts, metrics) = create_font_system(Source::Binary(Arc::new(data)))
        .ok_or_else(|| to_error("it contains no valid font face".into()))?;
    fonts.db_mut().load_font_source(built_in);
    Ok((fonts, metrics))
}

fn create_font_system(primary: Source) -> Option<(FontSystem, LineMetrics)> {
    let mut parsed = Database::new();
    parsed.load_font_source(primary);
    let mut database = Database::new();
    // A bold or italic file must match the default text attributes too.
    let id = database.push_face_info(FaceInfo {
        families: vec![(PRIMARY_FAMILY.into(), Language::English_UnitedStates)],
        weight: Weight::NORMAL,
        style: Style::Normal,
        stretch: Stretch::Normal,
        ..parsed.faces().next()?.clone()
    });
    let mut fonts = FontSystem::new_with_locale_and_db("en-US".into(), database);
    let font = fonts.get_font(id, Weight::NORMAL)?;
    let metrics = font.metrics();
    let height = metrics.ascent - metrics.descent;
    let font_size = f32::from(metrics.units_per_em) / height;
    (height > 0.0 && font_size > 0.0)
        .then_some((fonts, LineMetrics { font_size, ascent: metrics.ascent / height }))
}
