//! Draws a frame's boxes and labels, with leader lines to displaced labels.

use sfmvit_video::{Frame, Header};

use crate::canvas::{Canvas, Color, Rect};
use crate::error::Result;
use crate::interpolation::InterpolatedActor;
use crate::label::{Label, Labeler};
use crate::layout::{LabelRequest, Layout};
use crate::style::Style;
use crate::text::Typeface;

/// Track colours: light enough for black text, and far apart in hue for consecutive ids.
const TRACK_COLORS: [Color; 10] = [
    [255, 214, 51],
    [64, 200, 255],
    [255, 120, 110],
    [100, 230, 110],
    [215, 150, 255],
    [255, 160, 50],
    [70, 235, 215],
    [255, 140, 205],
    [195, 235, 70],
    [150, 170, 255],
];

pub(crate) struct Renderer {
    area: Rect,
    /// The height of a line of text, in pixels.
    line_height: i32,
    labeler: Labeler,
    layout: Layout,
}

impl Renderer {
    pub fn new(style: &Style, header: Header) -> Result<Self> {
        let area = Rect::new(0, 0, header.width as i32, header.height as i32);
        let line_height = (area.width.min(area.height) / 40).max(11);
        let typeface = Typeface::load(style.font.as_deref(), line_height)?;
        let labeler = Labeler::new(style, typeface, area, line_height);
        Ok(Self { area, line_height, labeler, layout: Layout::new(area, line_height) })
    }

    pub fn collect_missing_characters(&self) -> String {
        self.labeler.typeface.missing_characters.iter().collect()
    }

    pub fn render_frame(&mut self, frame: Frame, actors: &[InterpolatedActor]) -> Result<Frame> {
        let labels = self.labeler.create_labels(actors);
        let create_request = |(actor, label): (&InterpolatedActor, &Label)| LabelRequest {
            id: actor.id,
            person_rect: self.to_pixel_rect(actor),
            size: label.size,
            is_rtl: label.is_rtl(),
        };
        let requests: Vec<_> = actors.iter().zip(&labels).map(create_request).collect();
        let label_rects = self.layout.place_labels(&requests);

        let (width, height) = frame.size();
        let mut canvas = Canvas { area: self.area, pixels: frame.into_pixels() };
        let thickness = (self.line_height + 4) / 9;
        for (request, label_rect) in requests.iter().zip(&label_rects) {
            let (person_rect, color) = (request.person_rect, get_track_color(request.id));
            canvas.draw_outline(person_rect, thickness, color);
            if let Some(label_rect) = label_rect {
                let id_x = if request.is_rtl { label_rect.right() } else { label_rect.x };
                let anchor = person_rect.clamp_point((id_x, label_rect.y + self.line_height / 2));
                canvas.draw_line(label_rect.clamp_point(anchor), anchor, thickness, color);
            }
        }
        // Labels are drawn last, so that no line crosses their text.
        for ((actor, label), label_rect) in actors.iter().zip(&labels).zip(label_rects) {
            if let Some(label_rect) = label_rect {
                self.labeler.draw(&mut canvas, label, label_rect, get_track_color(actor.id));
            }
        }
        Ok(Frame::new(width, height, canvas.pixels)?)
    }

    fn to_pixel_rect(&self, actor: &InterpolatedActor) -> Rect {
        let [x1, y1, x2, y2] = actor.corners.map(|coordinate| coordinate.clamp(0.0, 1.0));
        let [x1, x2] = [x1, x2].map(|x| (x * f64::from(self.area.width)).round() as i32);
        let [y1, y2] = [y1, y2].map(|y| (y * f64::from(self.area.height)).round() as i32);
        Rect::new(x1, y1, (x2 - x1).max(0), (y2 - y1).max(0))
    }
}

fn get_track_color(id: u64) -> Color {
    TRACK_COLORS[(id % TRACK_COLORS.len() as u64) as usize]
}
