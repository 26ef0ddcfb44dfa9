//! Training or fine-tuning a whole network.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::ensure;
use sfmvit::Device;
use sfmvit::train::{BaseModel, Event, EventCallback, Trainer, TrainingResult};

use super::Args;
use crate::options::DatasetArgs;
use crate::progress::ProgressReporter;
use crate::terminal::{self, print_message};

pub fn run(args: Args, base_model: BaseModel) -> anyhow::Result<()> {
    ensure!(
        !args.per_person && args.labels.is_none() && args.detector.every.is_none(),
        "--per-person, --labels and --every apply only to a linear probe, such as on --model sfmvit-open"
    );
    let (devices, precision) = args.device.open_devices()?;
    let detector =
        args.detector.open_selected_detector(&devices[0], precision, args.yolo_class, None)?;
    let DatasetArgs { data, protocol, time_offset, fps, split, skip_unreadable } = args.data;
    let split = split.and_then(|name| name.parse::<u8>().ok());
    let mut trainer = Trainer::new(base_model, data, &args.out);
    trainer.detector = detector;
    if let Some(config) = &args.config {
        trainer = trainer.with_config_file(config)?;
    }
    let overrides = [
        ("epochs", args.epochs.map(Into::into)),
        ("seed", args.seed.map(Into::into)),
        ("data.shots", args.shots.map(Into::into)),
        ("data.protocol", protocol.map(Into::into)),
        ("data.time_offset", time_offset.map(Into::into)),
        ("data.fps", fps.map(Into::into)),
        ("data.split", split.map(Into::into)),
        ("data.skip_unreadable", skip_unreadable.then_some(sfmvit::train::Value::from(true))),
    ];
    for (key, value) in overrides {
        if let Some(value) = value {
            trainer = trainer.with_override(key, value);
        }
    }
    (trainer.resume, trainer.precision) = (args.resume, precision);

    let stop_flag = trainer.stop_requested.clone();
    crate::signals::handle_interrupt(move || {
        stop_flag.store(true, Ordering::Relaxed);
        print_message("\nSaving after this step. Press Ctrl-C again to stop immediately.");
    })?;
    let mut reporter = ProgressReporter::default();
    let on_event = &mut |event: Event| reporter.report_event(event);
    let result = if args.mpi {
        run_mpi_rank(&trainer, &devices, on_event)?
    } else {
        Some(trainer.run_on_devices(&devices, on_event)?)
    };
    drop(reporter);
    match result {
        Some(result) => print_result(&result, &args.out, args.json),
        None => Ok(()),
    }
}

fn print_result(result: &TrainingResult, run_directory: &Path, json: bool) -> anyhow::Result<()> {
    let (metric_name, metric_key) = (result.metric_name, result.metric_key);
    let (best_score, best_epoch) =
        (result.get_best_score(), result.find_best_epoch().map(|best| best.epoch));
    if json {
        return terminal::print_json(&serde_json::json!({
            metric_key: best_score,
            "detector_map": result.detector_score,
        "best_epoch": best_epoch,
            "split": result.validation_split,
            "epochs": result.epochs,
        }));
    }
    if let (Some(score), Some(split), Some(epoch)) =
        (best_score, result.validation_split, best_epoch)
    {
        terminal::print_line(format!(
            "Best {metric_name} on {split}: {:.2}%, after epoch {epoch}",
            100.0 * score
        ))?;
        if let Some(score) = result.detector_score {
            terminal::print_line(format!(
                "With the person detector's boxes: {:.2}%",
                100.0 * score
            ))?;
        }
        if let Some(last_score) = result.epochs.last().and_then(|record| record.score)
            && last_score < score
        {
            terminal::print_line(format!(
                "The last epoch scored {:.2}%, and is in {}",
                100.0 * last_score,
                run_directory.join("last").display()
            ))?;
        }
    }
    terminal::print_line(format!(
        "Use it with --model {}; its learning curves are in {}",
        run_directory.display(),
        run_directory.join("report.html").display()
    ))
}

/// Only rank 0 reports events and returns a result.
#[cfg(feature = "mpi")]
fn run_mpi_rank(
    trainer: &Trainer,
    devices: &[Device],
    on_event: EventCallback,
) -> anyhow::Result<Option<TrainingResult>> {
    use sfmvit::train::{MpiProcessGroup, ProcessGroup};
    let group = MpiProcessGroup::initialize()?;
    let (device, is_root) = (&devices[group.get_local_rank() % devices.len()], group.rank() == 0);
    let result = trainer.run_in_group(&group, device, &mut |event| {
        if is_root {
            on_event(event)
        }
    })?;
    group.finalize();
    Ok(is_root.then_some(result))
}

#[cfg(not(feature = "mpi"))]
fn run_mpi_rank(
    _: &Trainer,
    _: &[Device],
    _: EventCallback,
) -> anyhow::Result<Option<TrainingResult>> {
    anyhow::bail!("MPI is not compiled in. Build or install with `--features mpi`")
}
