//! Times end-to-end jobs, each through the library and then through the `sfmvit` on the PATH.
//!
//! ```sh
//! cargo bench --profile dev --bench jobs -- --detector M --classifier M --data DIR VIDEO...
//! ```

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use sfmvit::annotations::{BoxFile, BoxSettings};
use sfmvit::overlay::{Overlay, Style};
use sfmvit::train::{BaseModel, Evaluator, Trainer};
use sfmvit::video::Indexed;
use sfmvit::{
    ActionClassifier, ActionDetector, DetrPersonDetector, Device, Model, Precision, Video,
    detect_people,
};

/// Paths are absolute, since Cargo runs this in its own directory.
#[derive(Parser)]
struct Args {
    /// Files or directories of frames
    videos: Vec<String>,
    /// A model that detects actions
    #[arg(long)]
    detector: String,
    /// A model that classifies
    #[arg(long)]
    classifier: String,
    /// A dataset to test the classifier on, and to train it on for an epoch
    #[arg(long)]
    data: Option<String>,
    /// Run only the jobs whose names contain this text
    #[arg(long, default_value = "")]
    only: String,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (args, directory) = (Args::parse(), tempfile::tempdir()?);
    println!("| Job | Library | Command |\n|---|---|---|");
    let jobs = Jobs { args: &args, directory: directory.path(), device: Device::flex() };
    for video in &args.videos {
        for (person_count, interval) in [(1, 1), (100, 1), (1, 10)] {
            jobs.time_detect(video, person_count, interval, None)?;
        }
        jobs.time_detect(video, 5, 1, Some("mp4"))?;
        jobs.time_detect(video, 5, 1, Some("gif"))?;
        jobs.time_people(video)?;
        jobs.time_classify(video)?;
    }
    args.data.iter().try_for_each(|data| jobs.time_test_and_train(data))
}

struct Jobs<'a> {
    args: &'a Args,
    directory: &'a Path,
    device: Device,
}

impl Jobs<'_> {
    fn time_detect(
        &self,
        video: &str,
        person_count: usize,
        interval: usize,
        render: Option<&str>,
    ) -> Result<()> {
        let (opened, boxes) = (Video::open(video)?, self.get_path("boxes.csv"));
        let (id, seconds) = (opened.id(), opened.header().duration.unwrap_or(1.0) as usize);
        let mut rows = String::new();
        for time in (0..seconds).step_by(interval) {
            for left in (0..person_count).map(|person| 0.7 * person as f64 / person_count as f64) {
                rows += &format!("{id},{time},{left:.3},0.1,{:.3},0.9\n", left + 0.2);
            }
        }
        std::fs::write(&boxes, rows)?;

        let render_path = render.map(|extension| self.get_path(&format!("rendering.{extension}")));
        let mut command = vec!["detect", video, "--model", &self.args.detector, "--boxes", &boxes];
        command.extend(render_path.iter().flat_map(|render_path| ["--render", render_path]));
        let suffix = render.map(|extension| format!(", to {extension}")).unwrap_or_default();
        self.time_job(
            &format!("detect {id}, {person_count} every {interval} s{suffix}"),
            &command,
            || {
                let detector = ActionDetector::load(&self.args.detector, &self.device)?
                    .with_person_detector(BoxFile::read(&boxes, &BoxSettings::default())?);
                let create_overlay = |render_path| {
                    anyhow::Ok(Overlay::create(Video::open(video)?, render_path, Style::default())?)
                };
                let mut overlay = render_path.as_ref().map(create_overlay).transpose()?;
                for keyframe in detector.detect(Video::open(video)?) {
                    let keyframe = keyframe?;
                    if let Some(overlay) = &mut overlay {
                        overlay.push(keyframe)?;
                    }
                }
                Ok(overlay.map(Overlay::finish).transpose().map(drop)?)
            },
        )
    }

    fn time_people(&self, video: &str) -> Result<()> {
        self.time_job(
            &format!("people {}", Video::get_default_id(video.as_ref())?),
            &["people", video],
            || {
                let detr = DetrPersonDetector::download(&self.device, Precision::Auto)?;
                Ok(detect_people(&detr, Video::open(video)?, 1.0)?
                    .try_for_each(|result| result.map(drop))?)
            },
        )
    }

    fn time_classify(&self, video: &str) -> Result<()> {
        let (model, id) = (&self.args.classifier, Video::get_default_id(video.as_ref())?);
        self.time_job(&format!("classify {id}"), &["classify", video, "--model", model], || {
            let classifier = ActionClassifier::load(model, &self.device)?;
            Ok(classifier.classify(&Indexed::open(video, Video::DEFAULT_FPS)?).map(drop)?)
        })
    }

    fn time_test_and_train(&self, data: &str) -> Result<()> {
        let model = &self.args.classifier;
        self.time_job("test", &["test", "--model", model, "--data", data], || {
            Ok(Evaluator::new(data)
                .run(&Model::open(model)?, &self.device, &mut |_| ())
                .map(drop)?)
        })?;
        let run_directory = self.get_path("run");
        let command =
            ["train", "--model", model, "--data", data, "--epochs", "1", "--out", &run_directory];
        self.time_job("train", &command, || {
            let trainer = Trainer::new(BaseModel::named(model), data, self.get_path("library-run"));
            Ok(trainer.set("epochs", 1).run(&self.device, &mut |_| ()).map(drop)?)
        })
    }

    fn get_path(&self, name: &str) -> String {
        self.directory.join(name).display().to_string()
    }

    fn time_job(
        &self,
        name: &str,
        command: &[&str],
        run_library: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !name.contains(&self.args.only) {
            return Ok(());
        }
        let start = Instant::now();
        run_library()?;
        sfmvit::ops::release_memory();
        let (library_seconds, start) = (start.elapsed().as_secs_f64(), Instant::now());
        let output = Command::new("sfmvit").args(command).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        println!("| {name} | {library_seconds:.2} | {:.2} |", start.elapsed().as_secs_f64());
        Ok(())
    }
}
