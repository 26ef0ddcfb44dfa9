//! Writing one video's keyframes as rows or CVAT tracks, a summary and a rendering.

use std::io::Write;
use std::path::Path;

use anyhow::bail;
use sfmvit::annotations::{AvaWriter, CvatWriter};
use sfmvit::overlay::{Overlay, Style};
use sfmvit::pruning::prune_keyframe;
use sfmvit::tracking::{Span, Summary};
use sfmvit::video::{self, Indexed};
use sfmvit::{Action, ActionDetector, Keyframe, LabelMap, Video};

use super::args::Args;
use crate::destination::Content;
use crate::progress::Progress;
use crate::terminal::{is_closed_pipe, print_line, print_message, sanitize_text};

#[derive(serde::Serialize)]
struct JsonLine<'a> {
    video: &'a str,
    #[serde(flatten)]
    keyframe: &'a Keyframe,
}

pub struct ResultWriter<'a> {
    args: &'a Args,
    labels: &'a LabelMap,
    progress: &'a Progress,
    video_id: String,
    summary: Option<Summary>,
    span_count: usize,
    /// The highest-scored action so far, which explains an empty summary.
    best_action: Option<Action>,
    overlay: Option<Overlay>,
    /// The tracks so far, which are written instead of rows when the video ends.
    cvat: Option<CvatWriter>,
}

impl<'a> ResultWriter<'a> {
    pub fn new(
        args: &'a Args,
        detector: &'a ActionDetector,
        video_path: &Path,
        video: &Video,
        progress: &'a Progress,
    ) -> anyhow::Result<Self> {
        let (interval, threshold) = (detector.get_keyframe_interval(video), args.threshold);
        let cvat = (args.get_output_content() == Content::Cvat)
            .then(|| create_cvat_writer(video_path, video, detector.labels(), threshold))
            .transpose()?;
        let mut overlay = None;
        if let Some(render_path) = &args.render {
            let source = Video::open_with_fps(video_path, video.header().fps)?;
            let style = Style { interval, threshold, font: args.font.clone(), ..Style::default() };
            overlay = Some(Overlay::create(source, render_path, style)?);
        }
        Ok(Self {
            args,
            labels: detector.labels(),
            progress,
            video_id: video.id().into(),
            summary: args.summary.then(|| Summary::new(interval, threshold)),
            span_count: 0,
            best_action: None,
            overlay,
            cvat,
        })
    }

    pub fn write_keyframe(
        &mut self,
        mut keyframe: Keyframe,
        rows: &mut dyn Write,
    ) -> anyhow::Result<()> {
        if self.summary.is_some() {
            self.update_best_action(&keyframe);
        }
        if let Some(capacity) = self.args.capacity {
            prune_keyframe(&mut keyframe, capacity);
        }
        // Csv rows are in the labels' order, and every other output is in score order.
        let is_csv = self.args.get_output_content() == Content::Detections;
        let csv = is_csv.then(|| self.encode_csv(&keyframe));
        self.sort_actions(&mut keyframe);
        if let Some(cvat) = &mut self.cvat {
            cvat.add_keyframe(&keyframe);
        } else {
            let bytes = csv.unwrap_or_else(|| self.encode_json_line(&keyframe))?;
            self.progress.suspend(|| rows.write_all(&bytes))?;
        }

        if let Some(summary) = &mut self.summary {
            let spans = summary.update(&keyframe)?;
            self.print_spans(&spans)?;
        }
        if let Some(overlay) = &mut self.overlay {
            overlay.push(keyframe)?;
        }
        Ok(())
    }

    /// Unless `is_complete`, the rendering does not replace an existing file.
    pub fn finish(mut self, is_complete: bool, rows: &mut dyn Write) -> anyhow::Result<()> {
        if let Some(cvat) = &self.cvat {
            self.progress.suspend(|| cvat.write_document(rows))?;
        }
        self.finish_summary()?;
        self.finish_rendering(is_complete)
    }

    fn update_best_action(&mut self, keyframe: &Keyframe) {
        for action in keyframe.actors.iter().flat_map(|actor| &actor.actions) {
            if self.best_action.as_ref().is_none_or(|best| action.score > best.score) {
                self.best_action = Some(action.clone());
            }
        }
    }

    /// Sorts each actor's actions by descending score, and equal scores in the labels' order.
    fn sort_actions(&self, keyframe: &mut Keyframe) {
        let get_index = |action: &Action| self.labels.index_of(action.id);
        for actor in &mut keyframe.actors {
            actor.actions.sort_by(|a, b| {
                b.score.total_cmp(&a.score).then_with(|| get_index(a).cmp(&get_index(b)))
            });
        }
    }

    fn encode_csv(&self, keyframe: &Keyframe) -> anyhow::Result<Vec<u8>> {
        let mut predictions = keyframe.to_predictions();
        if self.args.capacity.is_some() {
            // Pruned rows are in score order across actors, like those of `sfmvit prune`.
            predictions.sort();
        }
        let mut csv = AvaWriter::new(Vec::new());
        for prediction in &predictions {
            csv.write_detection(&self.video_id, keyframe.time, prediction)?;
        }
        Ok(csv.finish()?)
    }

    fn encode_json_line(&self, keyframe: &Keyframe) -> anyhow::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(&JsonLine { video: &self.video_id, keyframe })?;
        line.push(b'\n');
        Ok(line)
    }

    fn print_spans(&mut self, spans: &[Span]) -> anyhow::Result<()> {
        self.span_count += spans.len();
        let print_span = |span| print_line(sanitize_text(format!("{}: {span}", self.video_id)));
        let has_file = self.args.output.is_some() || self.args.render.is_some();
        match self.progress.suspend(|| spans.iter().try_for_each(print_span)) {
            // Files must still be written after the summary's reader has exited.
            Err(error) if is_closed_pipe(&error) && has_file => Ok(()),
            result => result,
        }
    }

    fn print_note(&self, note: &str) {
        let line = sanitize_text(format!("{}: {note}", self.video_id));
        self.progress.suspend(|| print_message(line));
    }

    fn finish_summary(&mut self) -> anyhow::Result<()> {
        let Some(summary) = self.summary.take() else { return Ok(()) };
        self.print_spans(&summary.finish())?;
        if self.span_count == 0 {
            let reason = match &self.best_action {
                None => "no people were detected".into(),
                Some(Action { name, score, .. }) => format!(
                    "no action reached --threshold {}; the highest score is {score:.2}, for {name:?}",
                    self.args.threshold
                ),
            };
            self.print_note(&format!("the summary is empty, since {reason}"));
        }
        Ok(())
    }

    fn finish_rendering(&mut self, is_complete: bool) -> anyhow::Result<()> {
        let Some((overlay, path)) = self.overlay.take().zip(self.args.render.as_ref()) else {
            return Ok(());
        };
        let name = path.display();
        if !is_complete && path.exists() {
            self.print_note(&format!("{name} is unchanged, since this run is incomplete"));
            return Ok(());
        }
        let rendering = overlay.finish()?;
        if rendering.has_dropped_audio {
            self.print_note(&format!("the audio cannot be decoded, so {name} has none"));
        }
        if !rendering.missing_characters.is_empty() {
            self.print_note(&format!(
                "no font has {:?}; install one, or pass --font",
                rendering.missing_characters
            ));
        }
        Ok(())
    }
}

/// Indexes the video's frame times, from which CVAT's frame numbers are derived.
fn create_cvat_writer(
    path: &Path,
    video: &Video,
    labels: &LabelMap,
    threshold: f32,
) -> anyhow::Result<CvatWriter> {
    let indexed = match Indexed::open(path, video.header().fps) {
        // This is a new error, because the output of a damaged video would be kept.
        Err(error @ video::Error::Damaged { .. }) => {
            bail!("{error}; CVAT XML requires every frame, so write .csv or .jsonl instead")
        }
        result => result?,
    };
    let source = path.file_name().map_or(video.id().into(), |name| name.to_string_lossy());
    Ok(CvatWriter::new(&source, indexed.size(), &indexed.get_timing(), labels, threshold))
}
