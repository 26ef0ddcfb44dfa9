//! Dense optical flow by Lucas and Kanade's method, from coarse to fine.

use crate::plane::Plane;

/// The size of the pyramid's coarsest level. On a smaller one, periodic texture aliases into false
/// motion.
const MIN_SIZE: usize = 16;
const ITERATIONS_PER_LEVEL: usize = 2;
/// Added to the diagonal of each window's system, in squared grey levels, so that a window without
/// texture keeps the coarser level's flow.
const DAMPING: f32 = 4.0;

/// The horizontal and vertical displacement in pixels of each pixel of `earlier`.
pub(crate) fn compute_flow(earlier: &Plane, later: &Plane) -> [Plane; 2] {
    let size = earlier.size;
    let mut flow = if size <= MIN_SIZE {
        [(); 2].map(|()| Plane::from_fn(size, |_, _| 0.0))
    } else {
        compute_flow(&earlier.downsample(), &later.downsample())
            .map(|coarse| Plane::from_fn(size, |x, y| 2.0 * coarse.get(x / 2, y / 2)).blur())
    };
    let [dx, dy] = [(1, 0), (0, 1)].map(|(right, down)| {
        Plane::from_fn(size, |x, y| {
            (earlier.get(x + right, y + down) - earlier.get(x - right, y - down)) / 2.0
        })
    });
    let [xx, xy, yy] =
        [(&dx, &dx), (&dx, &dy), (&dy, &dy)].map(|(a, b)| a.multiply(b).blur().values);
    for _ in 0..ITERATIONS_PER_LEVEL {
        let [u, v] = &mut flow;
        let residual = Plane::from_fn(size, |x, y| {
            later.sample(x as f32 + u.get(x, y), y as f32 + v.get(x, y)) - earlier.get(x, y)
        });
        let [xt, yt] = [&dx, &dy].map(|gradient| gradient.multiply(&residual).blur().values);
        for index in 0..size * size {
            let (a, b, c) = (xx[index] + DAMPING, xy[index], yy[index] + DAMPING);
            let determinant = a * c - b * b;
            // The linearisation holds for about a pixel.
            u.values[index] -= ((c * xt[index] - b * yt[index]) / determinant).clamp(-1.0, 1.0);
            v.values[index] -= ((a * yt[index] - b * xt[index]) / determinant).clamp(-1.0, 1.0);
        }
    }
    flow
}

#[test]
fn compute_flow_recovers_a_translation() {
    let draw_texture = |right: f32, down: f32| {
        Plane::from_fn(64, |x, y| {
            let (x, y) = (x as f32 - right, y as f32 - down);
            50.0 * ((0.15 * x).sin() + (0.13 * y).cos())
                + 30.0 * ((0.7 * x + 0.2 * y).sin() + (0.8 * y).sin())
        })
    };
    let [u, v] = compute_flow(&draw_texture(0.0, 0.0), &draw_texture(4.5, -2.0));
    for (x, y) in [(20, 20), (32, 40), (44, 28)] {
        let error = (u.get(x, y) - 4.5).hypot(v.get(x, y) + 2.0);
        assert!(error < 0.25, "{error} at {x}, {y}");
    }
}
