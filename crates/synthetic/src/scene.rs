//! One second of a crowd video. Times are frame offsets from its keyframe; lengths are pixels.

use fastrand::Rng;

use crate::canvas::{Canvas, Color, Rect, sample_background_color, sample_foreground_color};

pub(crate) const FRAME_SIZE: (i32, i32) = (320, 180);
const WALKING_SPEED: i32 = 5;
const JUMPING_SPEED: i32 = 4;
/// The minimum distance between people in a row: 8 frames of walking before they overlap.
const MIN_SPACING: i32 = 96;
const FLAG_COLOR: Color = [255; 3];

/// In the order of [`CrowdDataset::ACTIONS`](crate::CrowdDataset::ACTIONS).
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Stand,
    Walk,
    Jump,
    Wave,
    Watch,
}

pub(crate) struct Scene {
    pub people: Vec<Person>,
    wall_color: Color,
    floor_color: Color,
    horizon_y: i32,
    /// 1 or -1. All people walk in the same direction, so that they rarely overlap.
    walk_direction: i32,
    /// The index of the person who waves the flag.
    flag_holder_index: Option<usize>,
}

pub(crate) struct Person {
    /// The box on the keyframe.
    pub bounds: Rect,
    color: Color,
    /// Standing, walking or jumping. It is independent of the other fields.
    movement: Action,
    /// 1 or -1: the initial direction of a jump, and the side of the flag.
    side: i32,
}

/// Samples a person's box in the back or the front row.
pub(crate) fn sample_person_box(rng: &mut Rng) -> Rect {
    let (width, height) = (rng.i32(50..=56), rng.i32(66..=72));
    let row_y = if rng.bool() { 8 } else { 92 };
    Rect::new(rng.i32(10..=FRAME_SIZE.0 - 10 - width), row_y + rng.i32(0..=8), width, height)
}

fn sample_sign(rng: &mut Rng) -> i32 {
    if rng.bool() { 1 } else { -1 }
}

/// A triangle wave with period 12: 0, 1, 2, 3, 2, 1, 0, -1, -2, -3, -2, -1.
fn compute_triangle_wave(frame_offset: i32) -> i32 {
    ((frame_offset - 3).rem_euclid(12) - 6).abs() - 3
}

impl Scene {
    pub fn sample(rng: &mut Rng) -> Self {
        use Action::{Jump, Stand, Walk};
        let person_count = rng.usize(2..=4);
        let mut people: Vec<Person> = Vec::new();
        // Rejection sampling terminates, since each row always fits a second person.
        while people.len() < person_count {
            let bounds = sample_person_box(rng);
            let is_too_close = |other: &Person| {
                (other.bounds.x - bounds.x).abs() < MIN_SPACING
                    && (other.bounds.y - bounds.y).abs() < bounds.height
            };
            if !people.iter().any(is_too_close) {
                let movement = [Stand, Stand, Stand, Walk, Walk, Jump, Jump][rng.usize(..7)];
                people.push(Person {
                    bounds,
                    color: sample_foreground_color(rng),
                    movement,
                    side: sample_sign(rng),
                });
            }
        }
        Self {
            people,
            wall_color: sample_background_color(rng),
            floor_color: sample_background_color(rng),
            horizon_y: rng.i32(30..=70),
            walk_direction: sample_sign(rng),
            flag_holder_index: (rng.f32() < 0.6).then(|| rng.usize(..person_count)),
        }
    }

    pub fn get_actions(&self, person_index: usize) -> Vec<Action> {
        match (self.people[person_index].movement, self.flag_holder_index) {
            (movement, Some(index)) if index == person_index => vec![movement, Action::Wave],
            (Action::Stand, Some(_)) => vec![Action::Stand, Action::Watch],
            (movement, _) => vec![movement],
        }
    }

    pub fn draw_background(&self) -> Canvas {
        let mut canvas = Canvas::new(FRAME_SIZE, self.wall_color);
        canvas.fill_rectangle(
            Rect::new(0, self.horizon_y, FRAME_SIZE.0, FRAME_SIZE.1),
            self.floor_color,
        );
        canvas
    }

    pub fn draw_frame(&self, frame_offset: i32) -> Canvas {
        let mut canvas = self.draw_background();
        for (index, person) in self.people.iter().enumerate() {
            let mut bounds = person.bounds;
            match person.movement {
                Action::Walk => bounds.x += self.walk_direction * WALKING_SPEED * frame_offset,
                Action::Jump => {
                    bounds.y += person.side * JUMPING_SPEED * compute_triangle_wave(frame_offset)
                }
                _ => {}
            }
            draw_figure(&mut canvas, bounds, person.color);
            if self.flag_holder_index == Some(index) {
                draw_flag(&mut canvas, bounds, person.side, frame_offset);
            }
        }
        canvas
    }
}

fn draw_figure(canvas: &mut Canvas, Rect { x, y, width, height }: Rect, color: Color) {
    let center_x = x + width / 2;
    canvas.fill_ellipse(Rect::new(center_x - 11, y, 22, 22), color);
    let arms = Rect::new(x, y + 22, width, 10);
    let body = Rect::new(center_x - 16, y + 21, 32, 27);
    let legs = [center_x - 16, center_x + 4].map(|left| Rect::new(left, y + 48, 12, height - 48));
    for part in [arms, body, legs[0], legs[1]] {
        canvas.fill_rectangle(part, color);
    }
}

fn draw_flag(canvas: &mut Canvas, person: Rect, side: i32, frame_offset: i32) {
    const FLAG_LENGTH: i32 = 26;
    let pole_x = person.x + person.width / 2 + side * 10;
    canvas.fill_rectangle(Rect::new(pole_x - 1, person.y, 3, 40), FLAG_COLOR);
    for offset in 0..FLAG_LENGTH {
        let ripple = compute_triangle_wave(frame_offset - offset / 3) * offset / FLAG_LENGTH;
        canvas.fill_rectangle(
            Rect::new(pole_x + side * offset, person.y + ripple, 1, 22),
            FLAG_COLOR,
        );
    }
}
