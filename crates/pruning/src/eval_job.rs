//! Evaluates files: reads them, checks their consistency, selects a capacity and computes the mAP.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sfmvit_annotations::{Annotations, Exclusions, KeyframeId, LabelFile, LabelMap, TimeUnit};
use sfmvit_metrics::check::{self, Mismatch};
use sfmvit_metrics::{
    CapacityChoice, DetectionFile, Detections, MatchError, Matches, Run, Summary,
    UnannotatedKeyframes, evaluate_tubes,
};

use crate::capacity::{Capacity, CapacityRange};
use crate::sweep::sweep;

/// The files of one split.
#[derive(Clone, Debug, Default)]
pub struct SplitFiles {
    /// The ground truth.
    pub ground_truth: PathBuf,
    /// The detections.
    pub detections: PathBuf,
    /// The excluded keyframes.
    pub exclusions: Option<PathBuf>,
}

/// How the capacity is selected.
#[derive(Clone, Debug, Default)]
pub enum Pruning {
    /// Keep every row.
    #[default]
    None,
    /// Use this capacity.
    Fixed(Capacity),
    /// Use the capacity with the highest mAP on the evaluated data, separately for each file.
    BestOnScoredData(CapacityRange),
    /// Use the capacity with the highest mAP on another split, for the comparison file too.
    BestOnOtherSplit(CapacityRange, SplitFiles),
}

/// An evaluation of files.
#[derive(Clone, Debug, Default)]
pub struct EvalJob {
    /// The split to evaluate.
    pub files: SplitFiles,
    /// The label map. It defaults to that of a tube pickle, and is otherwise required.
    pub labels: Option<PathBuf>,
    /// The 1-based number of the tube pickle's split whose test videos are scored. The default is 1.
    pub split_number: Option<u8>,
    /// A second detection file, evaluated against the same ground truth.
    pub compare: Option<PathBuf>,
    /// How the capacity is selected.
    pub pruning: Pruning,
    /// Whether to sweep even if `pruning` does not, from 1 to the largest row count of a keyframe.
    pub always_sweep: bool,
    /// The unit of the detections' times.
    pub detection_unit: TimeUnit,
    /// The unit of the exclusions' times, if it differs from the ground truth's.
    pub exclusion_unit: Option<TimeUnit>,
    /// Whether to skip [`check_action_ids`](check::check_action_ids).
    pub trust_ids: bool,
}

/// An error from [`EvalJob::run`].
#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    /// A file is unreadable or malformed.
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
    /// No label map was specified, and the ground truth contains none.
    #[error("{}: this ground truth has no action names; specify a label map with --labels", .0.display())]
    MissingLabels(PathBuf),
    /// Two files are inconsistent.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// The rows could not be matched.
    #[error("{}: {cause}", ground_truth.display())]
    Match {
        /// The ground truth.
        ground_truth: PathBuf,
        /// The reason.
        cause: MatchError,
    },
}

/// One split's ground truth and exclusions.
struct Split<'a> {
    job: &'a EvalJob,
    labels: &'a LabelMap,
    ground_truth: Annotations,
    exclusions: Exclusions,
}

impl EvalJob {
    /// Reads and evaluates the files, with one detection file in memory at a time.
    pub fn run(&self) -> Result<Summary, EvalError> {
        let label_file = self.labels.as_ref().map(LabelFile::read).transpose()?;
        let ground_truth = self.read_ground_truth(&self.files)?;
        let label_file = match label_file {
            Some(label_file) => label_file,
            None if ground_truth.has_tubes => LabelFile::read(&ground_truth.path)?,
            None => return Err(EvalError::MissingLabels(ground_truth.path)),
        };
        let labels =
            label_file.resolve_ids(&ground_truth.collect_action_ids().into_keys().collect())?;
        let split = Split::new(self, &labels, ground_truth, &self.files)?;
        let mut warnings = Vec::new();
        let (capacity_choice, capacity) = match &self.pruning {
            Pruning::None => (CapacityChoice::Unpruned, None),
            Pruning::Fixed(capacity) => (CapacityChoice::Fixed, Some(capacity.get())),
            Pruning::BestOnScoredData(_) => (CapacityChoice::ScoredData, None),
            Pruning::BestOnOtherSplit(capacities, files) => {
                let other_split = Split::new(self, &labels, self.read_ground_truth(files)?, files)?;
                let mut detections =
                    other_split.read_detections(&files.detections, &mut warnings)?;
                other_split.drop_ignored_keyframes(&mut detections);
                let other_sweep = sweep(&other_split.match_detections(detections)?, *capacities);
                let shared_keyframes = split
                    .collect_keyframes()
                    .intersection(&other_split.collect_keyframes())
                    .count();
                let ground_truth = files.ground_truth.display().to_string();
                (
                    CapacityChoice::OtherSplit {
                        ground_truth,
                        map: other_sweep.best_map,
                        shared_keyframes,
                    },
                    Some(other_sweep.best_capacity),
                )
            }
        };
        let mut evaluate_file = |path: &PathBuf| -> Result<Run, EvalError> {
            let mut detections = split.read_detections(path, &mut warnings)?;
            let Annotations { ref rows, has_tubes, frame_step, .. } = split.ground_truth;
            let tubes = has_tubes.then(|| evaluate_tubes(rows, frame_step, &detections, &labels));
            let ignored = split.drop_ignored_keyframes(&mut detections);
            let mut run =
                self.evaluate_matches(path, &split.match_detections(detections)?, capacity);
            if let Some(ignored) = ignored {
                run.evaluation.unannotated_keyframes = ignored;
            }
            Ok(Run { tubes, ..run })
        };
        let run = evaluate_file(&self.files.detections)?;
        let compare = self.compare.as_ref().map(evaluate_file).transpose()?;
        Ok(Summary {
            ground_truth: self.files.ground_truth.display().to_string(),
            run,
            compare,
            capacity_choice,
            warnings,
        })
    }

    fn read_ground_truth(&self, files: &SplitFiles) -> Result<Annotations, EvalError> {
        Ok(Annotations::read_split(&files.ground_truth, self.split_number.unwrap_or(1))?)
    }

    fn evaluate_matches(&self, path: &Path, matches: &Matches, mut capacity: Option<usize>) -> Run {
        let capacities = match self.pruning {
            Pruning::BestOnScoredData(capacities) | Pruning::BestOnOtherSplit(capacities, _) => {
                Some(capacities)
            }
            Pruning::None | Pruning::Fixed(_) => {
                self.always_sweep.then(|| CapacityRange::up_to(matches.find_max_keyframe_size()))
            }
        };
        let sweep = capacities.map(|capacities| sweep(matches, capacities));
        if let Pruning::BestOnScoredData(_) = self.pruning {
            capacity = sweep.as_ref().map(|sweep| sweep.best_capacity);
        }
        Run {
            detections: path.display().to_string(),
            evaluation: matches.evaluate(capacity),
            unpruned_map: matches.evaluate(None).map,
            sweep,
            tubes: None,
        }
    }
}

impl<'a> Split<'a> {
    fn new(
        job: &'a EvalJob,
        labels: &'a LabelMap,
        ground_truth: Annotations,
        files: &SplitFiles,
    ) -> Result<Self, EvalError> {
        let unit = job.exclusion_unit.unwrap_or(ground_truth.unit);
        let exclusions =
            files.exclusions.as_ref().map(|path| Exclusions::read(path, unit)).transpose()?;
        Ok(Self { job, labels, ground_truth, exclusions: exclusions.unwrap_or_default() })
    }

    /// Reads a detection file and checks its consistency with the ground truth.
    fn read_detections(
        &self,
        detections: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Detections, EvalError> {
        let Self { job, labels, ground_truth, exclusions } = self;
        let file = DetectionFile::read(detections, job.detection_unit, labels)?;
        check::check_swapped_files(ground_truth, &file)?;
        check::check_keyframes(ground_truth, &file)?;
        if !job.trust_ids {
            check::check_action_ids(ground_truth, &file, labels)?;
        }
        for warning in check::collect_warnings(ground_truth, &file, labels, exclusions) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok(file.detections)
    }

    /// Drops the detections on unannotated keyframes if the ground truth has tubes, and counts
    /// those keyframes. Excluded keyframes remain, to be counted as such.
    fn drop_ignored_keyframes(&self, detections: &mut Detections) -> Option<UnannotatedKeyframes> {
        if !self.ground_truth.has_tubes {
            return None;
        }
        let annotated = self.collect_keyframes();
        Some(
            detections
                .remove_unannotated(|id| annotated.contains(id) || self.exclusions.contains(id)),
        )
    }

    fn match_detections(&self, detections: Detections) -> Result<Matches, EvalError> {
        let Self { labels, ground_truth, exclusions, .. } = self;
        Matches::with_empty_keyframes(
            &ground_truth.rows,
            &ground_truth.empty_keyframes,
            detections,
            labels,
            exclusions,
        )
        .map_err(|cause| EvalError::Match { ground_truth: ground_truth.path.clone(), cause })
    }

    fn collect_keyframes(&self) -> BTreeSet<&KeyframeId> {
        self.ground_truth
            .keyframes()
            .filter(|keyframe| !self.exclusions.contains(keyframe))
            .collect()
    }
}
