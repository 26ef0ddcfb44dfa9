//! Label content, at the highest level of detail that fits around each person.

use std::sync::Arc;

use sfmvit_tracking::Action;
use unicode_segmentation::UnicodeSegmentation;

use crate::canvas::{Canvas, Color, Rect};
use crate::interpolation::InterpolatedActor;
use crate::style::Style;
use crate::text::{ShapedText, Typeface};

const BLACK: Color = [0; 3];
const WHITE: Color = [255; 3];
/// The maximum fraction of the frame that labels above [`Detail::IdOnly`] may cover.
const MAX_FRAME_COVERAGE: f64 = 0.2;
/// The maximum fraction of a person's neighbourhood that such labels may cover.
const MAX_NEIGHBORHOOD_COVERAGE: f64 = 0.3;
/// The width and height of a neighbourhood, in line heights.
const NEIGHBORHOOD_SIZE: (i32, i32) = (20, 10);

/// A track id on the track's colour, with the actions beside it.
#[derive(Clone)]
pub(crate) struct Label {
    id: Arc<ShapedText>,
    rows: Vec<Row>,
    id_width: i32,
    pub size: (i32, i32),
}

impl Label {
    /// Whether the label is mirrored, because its first action name is in a right-to-left script.
    pub fn is_rtl(&self) -> bool {
        self.rows.first().is_some_and(|row| row.name.is_rtl)
    }
}

/// The name and score are shaped separately, so that the bidirectional algorithm cannot move the
/// score into the name.
#[derive(Clone)]
struct Row {
    name: Arc<ShapedText>,
    score: Option<Arc<ShapedText>>,
}

#[derive(Clone, Copy)]
enum Detail {
    /// This number of actions, with scores.
    Scored(usize),
    /// The top action's name, truncated.
    NameOnly,
    IdOnly,
}

pub(crate) struct Labeler {
    area: Rect,
    line_height: i32,
    max_actions: usize,
    threshold: f32,
    pub typeface: Typeface,
}

impl Labeler {
    pub fn new(style: &Style, typeface: Typeface, area: Rect, line_height: i32) -> Self {
        let Style { actions, threshold, .. } = *style;
        Self { area, line_height, max_actions: actions, threshold, typeface }
    }

    /// Creates each actor's label at the highest level of detail that would fit if all actors used
    /// that level.
    pub fn create_labels(&mut self, actors: &[InterpolatedActor]) -> Vec<Label> {
        let top_actions: Vec<_> =
            actors.iter().map(|actor| self.select_top_actions(actor.actions)).collect();
        let create_at_detail = |labeler: &mut Self, detail| -> Vec<Label> {
            actors
                .iter()
                .zip(&top_actions)
                .map(|(actor, actions)| labeler.create_label(actor.id, actions, detail))
                .collect()
        };
        let max_action_count = top_actions.iter().map(Vec::len).max().unwrap_or(0);
        let mut chosen = create_at_detail(self, Detail::IdOnly);
        for detail in
            [Detail::NameOnly].into_iter().chain((1..=max_action_count).map(Detail::Scored))
        {
            let labels = create_at_detail(self, detail);
            if sum_areas(labels.iter()) > MAX_FRAME_COVERAGE * self.area.area() as f64 {
                break;
            }
            for (index, label) in labels.iter().enumerate() {
                if label.size.0 <= self.area.width
                    && self.is_within_coverage_limit(&actors[index], actors, &labels)
                {
                    chosen[index] = label.clone();
                }
            }
        }
        chosen
    }

    /// Draws the id, then each name and its score, in the label's reading direction.
    pub fn draw(&mut self, canvas: &mut Canvas, label: &Label, rect: Rect, color: Color) {
        let get_left = |indent: i32, width: i32| match label.is_rtl() {
            true => rect.right() - indent - width,
            false => rect.x + indent,
        };
        canvas.fill(rect, BLACK, 0.75);
        let id_rect = Rect { x: get_left(0, label.id_width), width: label.id_width, ..rect };
        canvas.fill(id_rect, color, 1.0);

        let (padding, score_gap) = (self.get_padding(), self.get_score_gap());
        let mut draw_text = |text: &ShapedText, indent, y, color| {
            self.typeface.draw_text(canvas, text, (get_left(indent, text.width), y), color);
        };
        draw_text(&label.id, padding, rect.y, BLACK);
        for (index, row) in (0..).zip(&label.rows) {
            let (indent, y) = (label.id_width + padding, rect.y + index * self.line_height);
            draw_text(&row.name, indent, y, WHITE);
            if let Some(score) = &row.score {
                draw_text(score, indent + row.name.width + score_gap, y, WHITE);
            }
        }
    }

    /// Whether the labels near `actor` are within [`MAX_NEIGHBORHOOD_COVERAGE`]. It uses keyframe
    /// boxes, so that the level of detail does not flicker between keyframes.
    fn is_within_coverage_limit(
        &self,
        actor: &InterpolatedActor,
        actors: &[InterpolatedActor],
        labels: &[Label],
    ) -> bool {
        let [width, height] = [NEIGHBORHOOD_SIZE.0, NEIGHBORHOOD_SIZE.1]
            .map(|size| f64::from(size * self.line_height));
        let is_near = |other: &InterpolatedActor| {
            (other.keyframe_bounds.x1() - actor.keyframe_bounds.x1()).abs()
                * f64::from(self.area.width)
                < width / 2.0
                && (other.keyframe_bounds.y1() - actor.keyframe_bounds.y1()).abs()
                    * f64::from(self.area.height)
                    < height / 2.0
        };
        let neighbors = actors.iter().zip(labels).filter(|(other, _)| is_near(other));
        sum_areas(neighbors.map(|(_, label)| label)) <= MAX_NEIGHBORHOOD_COVERAGE * width * height
    }

    fn select_top_actions<'a>(&self, actions: &'a [Action]) -> Vec<&'a Action> {
        let mut top_actions: Vec<_> =
            actions.iter().filter(|action| action.score >= self.threshold).collect();
        top_actions.sort_by(|a, b| b.score.total_cmp(&a.score));
        top_actions.truncate(self.max_actions);
        top_actions
    }

    fn get_padding(&self) -> i32 {
        self.line_height / 5
    }

    /// About the width of a space.
    fn get_score_gap(&self) -> i32 {
        self.line_height * 3 / 11
    }

    fn create_label(&mut self, id: u64, top_actions: &[&Action], detail: Detail) -> Label {
        let (row_count, max_graphemes, has_scores) = match detail {
            Detail::Scored(count) => (count, 24, true),
            Detail::NameOnly => (1, 14, false),
            Detail::IdOnly => (0, 0, false),
        };
        let shape_row = |action: &&Action| Row {
            name: self.typeface.shape_text(&truncate_name(&action.name, max_graphemes)),
            score: has_scores.then(|| self.typeface.shape_text(&format!("{:.2}", action.score))),
        };
        let rows: Vec<_> = top_actions.iter().take(row_count).map(shape_row).collect();
        let id = self.typeface.shape_text(&id.to_string());

        let measure_row = |row: &Row| {
            let score_width =
                row.score.as_ref().map_or(0, |score| self.get_score_gap() + score.width);
            row.name.width + score_width + 2 * self.get_padding()
        };
        let id_width = id.width + 2 * self.get_padding();
        let width = id_width + rows.iter().map(measure_row).max().unwrap_or(0);
        Label { size: (width, rows.len().max(1) as i32 * self.line_height + 1), id, rows, id_width }
    }
}

fn sum_areas<'a>(labels: impl Iterator<Item = &'a Label>) -> f64 {
    labels.map(|label| f64::from(label.size.0) * f64::from(label.size.1)).sum()
}

/// If `name` exceeds `max_graphemes`, removes its parenthesised suffix and then truncates it.
fn truncate_name(name: &str, max_graphemes: usize) -> String {
    let is_long = |name: &str| name.graphemes(true).nth(max_graphemes).is_some();
    let name = match name.split_once(" (") {
        Some((start, _)) if is_long(name) => start,
        _ => name,
    };
    if is_long(name) {
        name.graphemes(true).take(max_graphemes - 1).chain(["…"]).collect()
    } else {
        name.into()
    }
}

#[cfg(test)]
mod tests {
    use sfmvit_tracking::BoundingBox;

    use super::*;

    #[test]
    fn create_labels_reduces_detail_only_in_a_crowd() {
        let talk = "talk to (e.g., self, a person, a group)";
        let actions = [Action::new("stand", 0.6), Action::new("run", 0.1), Action::new(talk, 0.9)];
        let create_actor = |x| {
            let keyframe_bounds = BoundingBox::new(x, 0.2, x + 0.05, 0.5).unwrap();
            InterpolatedActor {
                id: 1,
                corners: keyframe_bounds.corners(),
                keyframe_bounds,
                actions: &actions,
            }
        };
        let left_edges = (0..12).map(|index| f64::from(index) / 100.0).chain([0.9]);
        let typeface = Typeface::load(None, 18).unwrap();
        let mut labeler = Labeler::new(&Style::default(), typeface, Rect::new(0, 0, 1280, 720), 18);
        let labels = labeler.create_labels(&left_edges.map(create_actor).collect::<Vec<_>>());
        let expected_texts = [(0, &["talk to"][..]), (12, &["talk to", "0.90", "stand", "0.60"])];
        for (index, expected) in expected_texts {
            let rows = labels[index].rows.iter();
            let texts = rows.flat_map(|row| [&row.name].into_iter().chain(&row.score));
            // Equal strings share one entry of the typeface's cache.
            let expected = expected.iter().map(|text| labeler.typeface.shape_text(text));
            assert!(texts.map(Arc::as_ptr).eq(expected.map(|text| Arc::as_ptr(&text))));
        }
    }

    #[test]
    fn truncate_name_keeps_whole_grapheme_clusters() {
        for cluster in ["e\u{301}", "שָׁ", "क्षि", "👩‍🚒", "🇮🇱"] {
            assert_eq!(truncate_name(&cluster.repeat(4), 4), cluster.repeat(4));
            assert_eq!(truncate_name(&cluster.repeat(5), 4), cluster.repeat(3) + "…");
        }
    }

    #[test]
    fn draw_mirrors_right_to_left_labels() {
        let area = Rect::new(0, 0, 200, 21);
        let typeface = Typeface::load(None, 20).unwrap();
        let mut labeler = Labeler::new(&Style::default(), typeface, area, 20);
        // A name that ends in Latin letters would pull a score of the same string to their right.
        for (name, is_rtl) in [("walk", false), ("הליכה", true), ("يشاهد TV", true)] {
            let label = labeler.create_label(7, &[&Action::new(name, 0.9)], Detail::Scored(1));
            let rect = Rect::new(0, 0, label.size.0, label.size.1);
            let [mut actual, mut expected] =
                [(); 2].map(|()| Canvas { area, pixels: vec![0; 3 * area.area() as usize] });
            labeler.draw(&mut actual, &label, rect, BLACK);

            let mut texts = [name, "0.90"].map(|text| labeler.typeface.shape_text(text));
            let mut x = labeler.get_padding();
            match is_rtl {
                true => texts.reverse(),
                false => x += label.id_width,
            }
            for text in texts {
                labeler.typeface.draw_text(&mut expected, &text, (x, 0), WHITE);
                x += text.width + labeler.get_score_gap();
            }
            assert!(actual.pixels.contains(&255) && actual.pixels == expected.pixels, "{name}");

            labeler.draw(&mut actual, &label, rect, [1, 2, 3]);
            let id_column = if is_rtl { rect.right() as usize - 1 } else { 0 };
            assert_eq!(actual.pixels[3 * id_column..][..3], [1, 2, 3], "{name}");
        }
    }
}
