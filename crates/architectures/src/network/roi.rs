//! The linear RoI head: RoIAlign, max pooling and a linear layer.

use burn::nn::{Dropout, DropoutConfig};
use burn::prelude::*;
use sfmvit_acar_head::{Actors, Corners, roi_align};
use sfmvit_ops::{Linear, max_pool, random};

use crate::config::RoiConfig;

#[derive(Module, Debug)]
pub(super) struct RoiHead {
    classifier: Linear,
    #[module(skip)]
    config: RoiConfig,
    pub dropout: Dropout,
}

impl RoiHead {
    pub fn new(config: RoiConfig, channels: usize, action_count: usize, device: &Device) -> Self {
        let classifier = Linear::new(channels, action_count, device).with_gain(0.1);
        Self { classifier, config, dropout: DropoutConfig::new(0.0).init() }
    }

    pub fn extract_actors(
        &self,
        maps: Tensor<4>,
        boxes: &[Vec<Corners>],
        (width, height): (u32, u32),
    ) -> Option<Actors> {
        let RoiConfig { output_size, aligned, feature_stride, .. } = self.config;
        let [clip_count, rows, columns, _] = maps.dims();
        assert_eq!(clip_count, boxes.len(), "expected one list of boxes for each clip");
        // If the frame size is not a multiple of the stride, the map covers less or more than the frame.
        let scale = [
            width as f32 / (columns * feature_stride) as f32,
            height as f32 / (rows * feature_stride) as f32,
        ];
        let scale_box =
            |corners: &Corners| std::array::from_fn(|index| corners[index] * scale[index % 2]);

        let mut pooled = Vec::new();
        for (map, clip_boxes) in maps.split(1, 0).into_iter().zip(boxes) {
            if !clip_boxes.is_empty() {
                let rois: Vec<Corners> = clip_boxes.iter().map(scale_box).collect();
                let bins = roi_align(map.squeeze_dim(0), &rois, output_size, aligned);
                pooled.push(max_pool(bins, output_size, 1, 0));
            }
        }
        if pooled.is_empty() {
            return None;
        }
        let context = Tensor::cat(pooled, 0); // [actors, 1, 1, channels]
        let counts = boxes.iter().map(Vec::len).collect();
        Some(Actors { features: context.clone().flatten(1, 3), context, counts })
    }

    pub fn classify(&self, actors: Actors) -> Tensor<2> {
        self.classifier.forward(random::apply_dropout(&self.dropout, actors.features))
    }
}
