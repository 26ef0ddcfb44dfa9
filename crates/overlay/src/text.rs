//! Shapes and draws single lines of text in any script, at one size.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use cosmic_text::{
    Attrs, AttrsList, CacheKeyFlags, Family, FontSystem, Hinting, PhysicalGlyph, ShapeLine,
    Shaping, SwashCache, Wrap,
};

use crate::canvas::{Canvas, Color, Rect};
use crate::error::Result;
use crate::fonts::{PRIMARY_FAMILY, load_fonts};

/// Person ids are never reused, so the cache of shaped text is cleared at this size.
const MAX_CACHED_TEXTS: usize = 1 << 14;

/// One line of text as positioned glyphs.
pub(crate) struct ShapedText {
    /// Relative to the left end of the baseline.
    glyphs: Vec<PhysicalGlyph>,
    /// The characters that no font has a glyph for.
    missing_characters: String,
    pub width: i32,
    /// Whether the first letter belongs to a right-to-left script.
    pub is_rtl: bool,
}

pub(crate) struct Typeface {
    fonts: FontSystem,
    has_system_fonts: bool,
    font_size: f32,
    /// The baseline's offset from the top of a line. An integer offset keeps small text sharp.
    baseline: i32,
    text_cache: HashMap<String, Arc<ShapedText>>,
    glyph_cache: SwashCache,
    /// Characters that were drawn although no font has them.
    pub missing_characters: BTreeSet<char>,
}

impl Typeface {
    pub fn load(path: Option<&Path>, line_height: i32) -> Result<Self> {
        let (fonts, metrics) = load_fonts(path)?;
        Ok(Self {
            fonts,
            has_system_fonts: false,
            font_size: metrics.font_size * line_height as f32,
            baseline: (metrics.ascent * line_height as f32).round() as i32,
            text_cache: HashMap::new(),
            glyph_cache: SwashCache::new(),
            missing_characters: BTreeSet::new(),
        })
    }

    /// Shapes `text`. The system's fonts are scanned the first time that the loaded fonts lack a
    /// character.
    pub fn shape_text(&mut self, text: &str) -> Arc<ShapedText> {
        if let Some(shaped) = self.text_cache.get(text) {
            return Arc::clone(shaped);
        }
        let mut shaped = self.shape_with_loaded_fonts(text);
        if !shaped.missing_characters.is_empty() && !self.has_system_fonts {
            self.fonts.db_mut().load_system_fonts();
            self.has_system_fonts = true;
            shaped = self.shape_with_loaded_fonts(text);
        }
        if self.text_cache.len() >= MAX_CACHED_TEXTS {
            self.text_cache.clear();
        }
        Arc::clone(self.text_cache.entry(text.into()).or_insert(Arc::new(shaped)))
    }

    /// Draws `text` with the top left corner of its line at `(x, y)`.
    pub fn draw_text(
        &mut self,
        canvas: &mut Canvas,
        text: &ShapedText,
        (x, y): (i32, i32),
        [red, green, blue]: Color,
    ) {
        self.missing_characters.extend(text.missing_characters.chars());
        let text_color = cosmic_text::Color::rgb(red, green, blue);
        for glyph in &text.glyphs {
            let (x, y) = (x + glyph.x, y + self.baseline + glyph.y);
            let blend_pixel = |dx, dy, pixel: cosmic_text::Color| {
                let [color @ .., alpha] = pixel.as_rgba();
                if alpha > 0 {
                    // The square root thickens thin strokes, which video compression would blur.
                    let opacity = (f32::from(alpha) / 255.0).sqrt();
                    canvas.fill(Rect::new(x + dx, y + dy, 1, 1), color, opacity);
                }
            };
            self.glyph_cache.with_pixels(&mut self.fonts, glyph.cache_key, text_color, blend_pixel);
        }
    }

    fn shape_with_loaded_fonts(&mut self, text: &str) -> ShapedText {
        // `ShapeLine` panics on several paragraphs that differ in direction.
        let text = text.replace(|c: char| c.is_control() || c.is_whitespace(), " ");
        let attributes = Attrs::new()
            .family(Family::Name(PRIMARY_FAMILY))
            .cache_key_flags(CacheKeyFlags::DISABLE_HINTING);
        let attributes = AttrsList::new(&attributes);
        let shaped = ShapeLine::new(&mut self.fonts, &text, &attributes, Shaping::Advanced, 1);
        let lines = shaped.layout(self.font_size, None, Wrap::None, None, None, Hinting::Disabled);
        let glyphs = lines.iter().flat_map(|line| &line.glyphs);
        let missing_glyphs = glyphs.clone().filter(|glyph| glyph.glyph_id == 0);
        ShapedText {
            glyphs: glyphs.map(|glyph| glyph.physical((0.0, 0.0), 1.0)).collect(),
            missing_characters: missing_glyphs.map(|glyph| &text[glyph.start..glyph.end]).collect(),
            width: lines.first().map_or(0, |line| line.w.ceil() as i32),
            is_rtl: shaped.rtl,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_typeface() -> Typeface {
        Typeface::load(None, 40).unwrap()
    }

    /// The glyph ids of `text` from left to right.
    fn get_glyph_ids(typeface: &mut Typeface, text: &str) -> Vec<u16> {
        let mut glyphs = typeface.shape_text(text).glyphs.clone();
        glyphs.sort_by_key(|glyph| glyph.x);
        glyphs.iter().map(|glyph| glyph.cache_key.glyph_id).collect()
    }

    #[test]
    fn shape_text_orders_glyphs_visually_and_joins_arabic() {
        let mut typeface = load_typeface();
        for (text, visual_order) in [
            ("רץ מהר", ['ר', 'ה', 'מ', ' ', 'ץ', 'ר'].as_slice()),
            ("רץ 12 km", &['k', 'm', ' ', '1', '2', ' ', 'ץ', 'ר']),
            ("go רץ", &['g', 'o', ' ', 'ץ', 'ר']),
            ("רץ…", &['…', 'ץ', 'ר']),
            // The presentation forms: final yeh, medial sheen, initial meem.
            ("مشي", &['\u{FEF2}', '\u{FEB8}', '\u{FEE3}']),
        ] {
            let get_ids = |character: &char| get_glyph_ids(&mut typeface, &character.to_string());
            let expected: Vec<_> = visual_order.iter().flat_map(get_ids).collect();
            assert_eq!(get_glyph_ids(&mut typeface, text), expected, "{text}");

            let shaped = typeface.shape_text(text);
            assert!(shaped.glyphs.iter().all(|glyph| (0..shaped.width).contains(&glyph.x)));
        }
        assert!(!typeface.has_system_fonts);
    }

    /// Needs system fonts for both scripts, such as `fonts-wqy-microhei` and `fonts-lohit-deva`.
    #[test]
    fn shape_text_uses_system_fonts_only_for_missing_glyphs() {
        let mut typeface = load_typeface();
        let primary_id = typeface.shape_text("é ж").glyphs[0].cache_key.font_id;
        assert!(!typeface.has_system_fonts);

        let shaped = typeface.shape_text("go 走路");
        assert_eq!(shaped.missing_characters, "", "install a Chinese font");
        let is_primary = shaped.glyphs.iter().map(|glyph| glyph.cache_key.font_id == primary_id);
        assert_eq!(is_primary.collect::<Vec<_>>(), [true, true, true, false, false]);

        assert_eq!(typeface.shape_text("कि").missing_characters, "", "install a Devanagari font");
        // The vowel sign follows its consonant in memory, and precedes it on screen.
        let consonant = get_glyph_ids(&mut typeface, "क");
        assert_eq!(get_glyph_ids(&mut typeface, "कि")[1..], consonant);
    }

    #[test]
    fn load_prefers_a_bold_font_file_to_the_built_in_font() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, dejavu::sans::bold()).unwrap();
        let mut bold = Typeface::load(Some(file.path()), 40).unwrap();
        assert!(bold.shape_text("walk").width > load_typeface().shape_text("walk").width);
    }

    #[test]
    fn shape_text_replaces_control_characters_with_spaces() {
        let mut typeface = load_typeface();
        let expected = get_glyph_ids(&mut typeface, "go רץ");
        for separator in ['\n', '\r', '\t', '\0', '\u{1C}', '\u{85}', '\u{2029}'] {
            assert_eq!(get_glyph_ids(&mut typeface, &format!("go{separator}רץ")), expected);
        }
        assert_eq!(typeface.shape_text("").width, 0);
    }
}
