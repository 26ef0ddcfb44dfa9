//! `cargo bench -p sfmvit-benches -- vit` runs the benchmarks whose names match.

mod burn_components;
mod common;
mod networks;
mod operations;

fn main() {
    let criterion = &mut criterion::Criterion::default().configure_from_args();
    operations::run(criterion);
    networks::run(criterion);
    burn_components::run(criterion);
    criterion.final_summary();
}
