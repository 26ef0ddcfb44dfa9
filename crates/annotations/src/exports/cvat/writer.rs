//! Writing detections as CVAT tracks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use sfmvit_core::{Actor, Keyframe};
use sfmvit_files::GENERATOR_MARK;

use crate::{BoundingBox, LabelMap, VideoTiming};

/// Keyframe times are rounded to microseconds, so a time may slightly precede its frame's start.
const TIME_TOLERANCE_SECONDS: f64 = 2e-6;

/// Collects one video's detections, and writes them in the format "CVAT for video 1.1".
///
/// Each person id is a track with the label `person`, and each action is a checkbox attribute.
///
/// ```
/// use sfmvit_annotations::{BoundingBox, CvatWriter, LabelMap, VideoTiming};
/// use sfmvit_core::{Action, Actor, Keyframe};
///
/// let labels = LabelMap::numbered(1);
/// let timing = VideoTiming { frame_times: &[0.0, 0.5], duration: 1.0, first_file_number: None };
/// let mut writer = CvatWriter::new("street.mp4", (640, 360), &timing, &labels, 0.5);
/// let actions = Action::from_scores(&labels, &[0.9]);
/// let actor = Actor::new(1, BoundingBox::new(0.1, 0.2, 0.4, 0.9)?, actions);
/// writer.add_keyframe(&Keyframe { time: 0.5, actors: vec![actor] });
///
/// let mut xml = Vec::new();
/// writer.write_document(&mut xml)?;
/// assert!(String::from_utf8(xml)?.contains(r#"<box frame="1""#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct CvatWriter {
    source: String,
    size: (u32, u32),
    frame_times: Vec<f64>,
    action_names: Vec<String>,
    threshold: f32,
    /// The 0-based frame of each keyframe, in ascending order.
    keyframe_frames: Vec<usize>,
    tracks: BTreeMap<u64, Vec<TrackBox>>,
}

#[derive(Clone, Debug)]
struct TrackBox {
    keyframe_index: usize,
    bounds: BoundingBox,
    /// The checkbox value of each action.
    values: Vec<bool>,
}

impl CvatWriter {
    /// `source` is the video's file name, and `size` its width and height in pixels. An action's
    /// checkbox is true where its score is at least `threshold`.
    pub fn new(
        source: &str,
        size: (u32, u32),
        timing: &VideoTiming,
        labels: &LabelMap,
        threshold: f32,
    ) -> Self {
        Self {
            source: source.into(),
            size,
            frame_times: timing.frame_times.into(),
            action_names: labels.iter().map(|label| label.name.clone()).collect(),
            threshold,
            keyframe_frames: Vec::new(),
            tracks: BTreeMap::new(),
        }
    }

    /// Adds the next keyframe. It is ignored unless its frame follows that of the previous one.
    pub fn add_keyframe(&mut self, keyframe: &Keyframe) {
        let time = keyframe.time + TIME_TOLERANCE_SECONDS;
        let frame = self.frame_times.partition_point(|&start| start <= time).saturating_sub(1);
        if self.keyframe_frames.last().is_some_and(|&previous| frame <= previous) {
            return;
        }
        let keyframe_index = self.keyframe_frames.len();
        self.keyframe_frames.push(frame);
        for Actor { id, bounds, actions, .. } in &keyframe.actors {
            let detected = actions.iter().filter(|action| action.score >= self.threshold);
            let detected = Vec::from_iter(detected.map(|action| &action.name));
            let values = self.action_names.iter().map(|name| detected.contains(&name)).collect();
            let track_box = TrackBox { keyframe_index, bounds: *bounds, values };
            self.tracks.entry(*id).or_default().push(track_box);
        }
    }

    /// Writes the XML document. A track is `outside` from the frame after each keyframe that is
    /// followed by one without its person, or by none.
    pub fn write_document(&self, output: impl Write) -> io::Result<()> {
        let mut output = io::BufWriter::new(output);
        writeln!(output, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<!-- {GENERATOR_MARK} -->")?;
        writeln!(output, "<annotations>\n  <version>1.1</version>")?;
        self.write_meta(&mut output)?;
        for (id, boxes) in &self.tracks {
            writeln!(output, r#"  <track id="{id}" label="person" source="auto">"#)?;
            for (index, track_box) in boxes.iter().enumerate() {
                let frame = self.keyframe_frames[track_box.keyframe_index];
                self.write_box(&mut output, track_box, frame, false)?;
                let next_index = boxes.get(index + 1).map(|next| next.keyframe_index);
                let is_continued = next_index == Some(track_box.keyframe_index + 1);
                // CVAT rejects a frame beyond the video's end.
                if !is_continued && frame + 1 < self.frame_times.len() {
                    self.write_box(&mut output, track_box, frame + 1, true)?;
                }
            }
            writeln!(output, "  </track>")?;
        }
        writeln!(output, "</annotations>")?;
        output.flush()
    }

    fn write_meta(&self, output: &mut impl Write) -> io::Result<()> {
        let (source, (width, height)) = (escape_text(&self.source), self.size);
        let frame_count = self.frame_times.len();
        let stop_frame = frame_count.saturating_sub(1);
        writeln!(
            output,
            "  <meta>
    <task>
      <name>{source}</name>
      <size>{frame_count}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{stop_frame}</stop_frame>
      <original_size><width>{width}</width><height>{height}</height></original_size>
      <source>{source}</source>
      <labels>
        <label>
          <name>person</name>
          <type>rectangle</type>
          <attributes>"
        )?;
        for name in &self.action_names {
            writeln!(
                output,
                "            <attribute><name>{}</name><mutable>True</mutable>\
                 <input_type>checkbox</input_type><default_value>false</default_value>\
                 <values>false</values></attribute>",
                escape_text(name)
            )?;
        }
        writeln!(output, "          </attributes>\n        </label>\n      </labels>")?;
        writeln!(output, "    </task>\n  </meta>")
    }

    fn write_box(
        &self,
        output: &mut impl Write,
        track_box: &TrackBox,
        frame: usize,
        is_outside: bool,
    ) -> io::Result<()> {
        let outside = u8::from(is_outside);
        write!(
            output,
            r#"    <box frame="{frame}" keyframe="1" outside="{outside}" occluded="0""#
        )?;
        let sides = [self.size.0, self.size.1].map(f64::from);
        for (index, name) in ["xtl", "ytl", "xbr", "ybr"].into_iter().enumerate() {
            let pixels = track_box.bounds.corners()[index].clamp(0.0, 1.0) * sides[index % 2];
            write!(output, r#" {name}="{pixels:.2}""#)?;
        }
        writeln!(output, r#" z_order="0">"#)?;
        for (name, value) in self.action_names.iter().zip(&track_box.values) {
            let name = escape_text(name);
            writeln!(output, r#"      <attribute name="{name}">{value}</attribute>"#)?;
        }
        writeln!(output, "    </box>")
    }
}

/// Escapes markup, and replaces the characters that XML cannot represent with spaces.
fn escape_text(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
