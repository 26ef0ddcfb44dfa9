use burn::prelude::*;
use burn::store::{
    BurnToPyTorchAdapter, BurnpackStore, ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore,
};
use burn_user::{Batch, Model};
use sfmvit_vit::{Layers, Precision};

use crate::{assert_close, predict, seed_device};

/// A model whose running statistics are no longer the initial ones.
fn create_model() -> Model {
    let device = Device::flex().autodiff();
    let model = Model::new(&device);
    model.forward(Batch::new(&[0, 1, 2], &device).clips);
    model.valid()
}

#[test]
fn burns_stores_round_trip_the_model() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let (model, directory) = (create_model(), tempfile::tempdir().unwrap());
    let expected = predict(&model, &device);
    let get_path = |name: &str| directory.path().join(name);
    assert_ne!(predict(&Model::new(&device), &device), expected);

    model.clone().save_file(get_path("record.bpk")).unwrap();
    assert_eq!(predict(&Model::new(&device).load_file(get_path("record.bpk")), &device), expected);

    model.save_into(&mut BurnpackStore::from_file(get_path("store.bpk"))).unwrap();
    let mut loaded = Model::new(&device);
    loaded.load_from(&mut BurnpackStore::from_file(get_path("store.bpk"))).unwrap();
    assert_eq!(predict(&loaded, &device), expected);

    let create_store = || SafetensorsStore::from_file(get_path("model.safetensors"));
    model.save_into(&mut create_store().with_to_adapter(BurnToPyTorchAdapter)).unwrap();
    let mut loaded = Model::new(&device);
    loaded.load_from(&mut create_store().with_from_adapter(PyTorchToBurnAdapter)).unwrap();
    assert_eq!(predict(&loaded, &device), expected);
}

#[test]
fn linear_weights_have_two_axes() {
    let _guard = seed_device(0);
    let tensors = create_model().collect(None, None, false);
    let weight = tensors.iter().find(|tensor| tensor.name == "head.classifier.weight").unwrap();
    assert_eq!(weight.shape.as_slice(), [3, 16]);
}

#[test]
fn to_device_keeps_the_predictions() {
    #[expect(deprecated, reason = "it is the second backend that needs no GPU")]
    let (flex, ndarray) = (Device::flex(), Device::ndarray());
    let _guard = seed_device(0);
    let model = create_model();
    let expected = predict(&model, &flex);
    let moved = model.to_device(&ndarray);
    assert_eq!(moved.devices(), std::slice::from_ref(&ndarray));
    assert_close(&predict(&moved, &ndarray), &expected, 1e-4);
    assert_close(&predict(&moved.clone().prepare(Precision::F32), &ndarray), &expected, 1e-4);
    assert_eq!(predict(&moved.to_device(&flex), &flex), expected);
}

#[test]
#[should_panic(expected = "a prepared layer has no parameters")]
fn save_into_rejects_a_prepared_model() {
    let _guard = seed_device(0);
    let prepared = create_model().prepare(Precision::Auto);
    _ = prepared.save_into(&mut SafetensorsStore::from_bytes(None));
}
