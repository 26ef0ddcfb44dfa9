//! The rows of AVA and Chaotic World csv files.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::columns::{self, CHAOTIC_WORLD_COLUMNS, Columns, Field};
use super::number::{self, parse_number, parse_u32};
use super::records::{FirstRowCriteria, Records};
use crate::box_score::BoxScore;
use crate::corner_check::CornerCheck;
use crate::input::Input;
use crate::{BoundingBox, Error, FileLocation, KeyframeId, ParseError, Result, TimeUnit, video_id};

const BOX_FIELDS: [Field; 6] =
    [Field::Video, Field::Time, Field::X1, Field::Y1, Field::X2, Field::Y2];

/// A reader of rows that start with a video id and a time.
pub struct KeyframeRows {
    records: Records,
    columns: Columns,
    unit: TimeUnit,
    /// The first row's cell count, excluding and including trailing empty cells.
    first_row_cell_counts: Option<(usize, usize)>,
    /// Interned video ids by cell text, so that each is validated and allocated once.
    video_ids: FxHashMap<Box<str>, Arc<str>>,
}

impl KeyframeRows {
    /// Opens a table that has only video and time columns.
    pub fn open(input: Input, unit: TimeUnit) -> Result<Self> {
        let criteria = FirstRowCriteria { number_count: 1, allows_empty_keyframes: false };
        Self::with_fields(input, unit, &[Field::Video, Field::Time], criteria)
    }

    /// Reads the next `video, time` row. Returns `None` at the end of the file.
    pub fn next_keyframe(&mut self) -> Result<Option<KeyframeId>> {
        if !self.records.advance()? {
            return Ok(None);
        }
        self.check_cell_count()?;
        let found = self.records.count_used_cells();
        if self.columns == Columns::AVA && (found < 2 || (found > 2 && !self.has_heading(found))) {
            let expected = "an exclusion file has 2: video and time".into();
            return Err(self.records.to_error(ParseError::ColumnCount { found, expected }));
        }
        let (keyframe, _) = self.parse_keyframe().map_err(|error| self.records.to_error(error))?;
        Ok(Some(keyframe))
    }

    fn with_fields(
        input: Input,
        unit: TimeUnit,
        required: &[Field],
        criteria: FirstRowCriteria,
    ) -> Result<Self> {
        let records = Records::open(input, criteria)?;
        let columns = match &records.header {
            Some(header) => Columns::from_header(&header.names, required)
                .map_err(|error| records.to_error_at(FileLocation::Line(header.line), error))?,
            None => Columns::AVA,
        };
        Ok(Self {
            records,
            columns,
            unit,
            first_row_cell_counts: None,
            video_ids: FxHashMap::default(),
        })
    }

    fn check_cell_count(&mut self) -> Result<()> {
        let (used_count, cell_count) = (self.records.count_used_cells(), self.records.cell_count());
        let (first_used_count, first_cell_count) =
            *self.first_row_cell_counts.get_or_insert((used_count, cell_count));
        // A missing or extra cell would shift values into adjacent columns.
        if cell_count < first_used_count || used_count > first_cell_count {
            let expected = format!(
                "the first row has {first_used_count}; check for a truncated row, or an extra \
                 separator or quote"
            );
            return Err(self
                .records
                .to_error(ParseError::ColumnCount { found: used_count, expected }));
        }
        Ok(())
    }

    /// Whether the header names the 1-based column `count`, which shows that it is intentional.
    fn has_heading(&self, count: usize) -> bool {
        let name = self.records.header.as_ref().and_then(|header| header.names.get(count - 1));
        name.is_some_and(|name| !name.is_empty())
    }

    fn cell(&self, field: Field) -> &str {
        self.columns.index_of(field).map_or("", |column| self.records.cell(column))
    }

    fn parse_keyframe(&mut self) -> Result<(KeyframeId, Option<u64>), ParseError> {
        let cell = self.cell(Field::Video);
        let video = match self.video_ids.get(cell) {
            Some(video) => video.clone(),
            None => {
                let video: Arc<str> = video_id::from_cell(cell)?.into();
                self.video_ids.insert(cell.into(), video.clone());
                video
            }
        };
        let text = self.cell(Field::Time);
        if number::find_possible_thousands_separator(text)
            .is_some_and(|separator| !self.is_decimal_separator(separator))
        {
            let reason = "may have a thousands separator or a decimal separator; write times \
                 without digit grouping";
            return Err(ParseError::invalid_value("time", text, reason));
        }
        let (time, frame) = self.unit.resolve(parse_number("time", text)?)?;
        Ok((KeyframeId { video, time }, frame))
    }

    /// Whether the row's coordinates use `separator` as their decimal separator. Integer
    /// coordinates imply a point.
    fn is_decimal_separator(&self, separator: char) -> bool {
        let mut coordinates = BOX_FIELDS[2..].iter().map(|&field| self.cell(field));
        let has_commas = coordinates.any(|cell| cell.contains(','));
        has_commas == (separator == ',')
    }
}

/// A parsed row, without its score or person id.
pub struct Row {
    pub keyframe: KeyframeId,
    pub frame: Option<u64>,
    /// `None` in a `video,time` row, which marks an empty keyframe.
    pub bounds: Option<BoundingBox>,
    /// The action id, in the label map's numbering.
    pub action: Option<u32>,
    pub span: Option<Range<u64>>,
}

/// A reader of rows that contain boxes.
pub struct BoxRows {
    table: KeyframeRows,
    /// Whether the file has Chaotic World's format. `None` until a box row has been read.
    is_chaotic_world: Option<bool>,
    has_empty_keyframes: bool,
    has_score_heading: bool,
    corner_check: CornerCheck,
}

impl BoxRows {
    pub fn open(input: Input, unit: TimeUnit) -> Result<Self> {
        let criteria = FirstRowCriteria { number_count: 2, allows_empty_keyframes: true };
        let table = KeyframeRows::with_fields(input, unit, &BOX_FIELDS, criteria)?;
        let header = table.records.header.as_ref();
        Ok(Self {
            has_score_heading: header
                .is_some_and(|header| columns::has_field(&header.names, Field::Score)),
            table,
            is_chaotic_world: None,
            has_empty_keyframes: false,
            corner_check: CornerCheck::default(),
        })
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        if !self.table.records.advance()? {
            self.corner_check
                .validate()
                .map_err(|error| self.table.records.to_error_at(FileLocation::File, error))?;
            return Ok(None);
        }
        if self.is_empty_keyframe() {
            self.has_empty_keyframes = true;
            let (keyframe, frame) =
                self.table.parse_keyframe().map_err(|error| self.to_error(error))?;
            return Ok(Some(Row { keyframe, frame, bounds: None, action: None, span: None }));
        }
        self.table.check_cell_count()?;
        self.parse_row().map(Some).map_err(|error| self.to_error(error))
    }

    fn is_empty_keyframe(&self) -> bool {
        let fields = [Field::X1, Field::Y1, Field::X2, Field::Y2, Field::Action, Field::Score];
        fields.into_iter().all(|field| self.table.cell(field).is_empty())
            && !self.table.cell(Field::Time).is_empty()
    }

    /// Parses the current row's box score. In a row with an action, AVA's last column may be a
    /// person id instead.
    pub fn parse_box_score(&self) -> Result<BoxScore> {
        if self.has_score_heading || self.table.cell(Field::Action).is_empty() {
            return Ok(self.parse_score()?.into());
        }
        let number = number::parse(self.table.cell(Field::Score));
        let number = number.filter(|_| self.is_chaotic_world != Some(true));
        Ok(number.map_or(BoxScore::Missing, BoxScore::ScoreOrId))
    }

    /// Parses the current row's score. Chaotic World's rows have a person id in that column.
    pub fn parse_score(&self) -> Result<Option<f64>> {
        let text = self.table.cell(Field::Score);
        if text.is_empty() || self.is_chaotic_world == Some(true) {
            return Ok(None);
        }
        parse_number("score", text).map(Some).map_err(|error| self.to_error(error))
    }

    /// Parses the current row's person id. Evaluation does not use it, so text is not an error.
    pub fn parse_person_id(&self) -> Option<f64> {
        number::parse(self.table.cell(Field::Person))
    }

    pub fn unit(&self) -> TimeUnit {
        self.table.unit
    }

    pub fn location(&self) -> FileLocation {
        self.table.records.location()
    }

    pub fn to_error(&self, error: ParseError) -> Error {
        self.table.records.to_error(error)
    }

    fn parse_row(&mut self) -> Result<Row, ParseError> {
        let is_chaotic_world = self.check_column_count()?;
        let (keyframe, frame) = self.table.parse_keyframe()?;
        let span = if is_chaotic_world { Some(self.parse_span(&keyframe)?) } else { None };
        let parse_coordinate = |name, field| parse_number(name, self.table.cell(field));
        let bounds = BoundingBox::new(
            parse_coordinate("x1", Field::X1)?,
            parse_coordinate("y1", Field::Y1)?,
            parse_coordinate("x2", Field::X2)?,
            parse_coordinate("y2", Field::Y2)?,
        )?;
        let action = match self.table.cell(Field::Action) {
            "" => None,
            text => Some(parse_u32("action id", text)?.saturating_add(is_chaotic_world.into())),
        };
        self.corner_check.add(bounds);
        Ok(Row { keyframe, frame, bounds: Some(bounds), action, span })
    }

    /// Validates the column count, and returns whether the file has Chaotic World's format.
    fn check_column_count(&mut self) -> Result<bool, ParseError> {
        if self.table.columns != Columns::AVA {
            return Ok(false);
        }
        let found = self.table.records.count_used_cells();
        let is_chaotic_world = *self.is_chaotic_world.get_or_insert(found == CHAOTIC_WORLD_COLUMNS);
        if is_chaotic_world
            && self.has_empty_keyframes
            && self.table.unit != TimeUnit::CHAOTIC_WORLD
        {
            return Err(ParseError::InvalidFormat(
                "the `video,time` rows above this first Chaotic World row could be seconds or \
                 frame numbers; move them below it",
            ));
        } else if is_chaotic_world {
            self.table.unit = TimeUnit::CHAOTIC_WORLD;
        } else if found < 6 || (found > 8 && !self.table.has_heading(found)) {
            let expected = "AVA rows have 8 (video, time, x1, y1, x2, y2, action, score or \
                 person) and Chaotic World's have 13";
            return Err(ParseError::ColumnCount { found, expected: expected.into() });
        }
        Ok(is_chaotic_world)
    }

    fn parse_span(&self, keyframe: &KeyframeId) -> Result<Range<u64>, ParseError> {
        let cell = |column| self.table.records.cell(column);
        // Five decimal commas also split an AVA row into 13, so the repeated time must agree.
        let matches_time = |seconds: f64| (seconds - keyframe.time.seconds()).abs() < 0.05;
        if !number::parse(cell(10)).is_some_and(matches_time) {
            return Err(ParseError::InvalidFormat(
                "the row has Chaotic World's 13 columns, but column 11 is not the frame number \
                 divided by 25; check for unquoted decimal commas",
            ));
        }
        Ok(parse_u32("first frame", cell(8))?.into()..parse_u32("last frame", cell(9))?.into())
    }
}
