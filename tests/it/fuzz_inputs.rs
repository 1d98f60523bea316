//! The fuzz targets, on the inputs that are kept for them and on seeded mutations of those.

use psigw::internals::fuzz;

use crate::rig::repository;

const MUTATIONS: usize = 600;

/// Replaces a few bytes by a random one, or by a piece from elsewhere.
fn mutate(random: &mut fastrand::Rng, input: &mut Vec<u8>) {
    let at = random.usize(..input.len());
    let from = random.usize(..input.len());
    let piece = if random.bool() {
        input[from..input.len().min(from + random.usize(1..20))].to_vec()
    } else {
        vec![random.u8(..)]
    };
    input.splice(at..input.len().min(at + random.usize(..4)), piece);
}

fn try_kept_inputs(name: &str, target: fn(&[u8])) {
    let folder = std::fs::read_dir(repository("tests/fixtures/fuzz").join(name)).unwrap();
    let mut inputs: Vec<_> = folder
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
        .collect();
    inputs.sort();
    assert!(!inputs.is_empty());
    inputs.iter().for_each(|input| target(input));

    let mut random = fastrand::Rng::with_seed(5);
    for mut input in inputs.into_iter().cycle().take(MUTATIONS) {
        for _ in 0..random.usize(1..4) {
            mutate(&mut random, &mut input);
        }
        target(&input);
    }
}

macro_rules! test_each {
    ($($target:ident),*) => {$(
        #[test]
        fn $target() {
            try_kept_inputs(stringify!($target), fuzz::$target);
        }
    )*};
}

test_each!(
    config, csv, fields, import, reply, request, schema, service, stub, text, xml, xpath
);
