//! The precision of networks whose published weights need more mantissa bits than bf16 has.

use burn::prelude::*;
use sfmvit_ops::Precision;

/// The precision for DETR and open-vocabulary models. [`Precision::Auto`] resolves to f32 where it
/// would otherwise resolve to bf16, which changes their boxes and scores.
pub fn resolve_sensitive_precision(precision: Precision, device: &Device) -> Precision {
    match precision.resolve(device) {
        Precision::Bf16 if precision == Precision::Auto => Precision::F32,
        resolved => resolved,
    }
}
