//! The networks that compute feature maps from a clip. To add one, implement
//! [`BackboneArchitecture`](architecture::BackboneArchitecture) in a new module and append a line to
//! [`registry`].

mod architecture;
mod config;
mod convivit;
mod list;
mod registry;
mod siglip;
mod slowfast;
mod vit;
mod xclip;

pub(crate) use architecture::BackboneInput;
pub use config::{Backbone, BackbonesConfig, Normalization};
pub use list::Backbones;
pub use registry::{BackboneKind, BackboneNetwork, NetworkConfig};
