use super::*;

/// A target whose seeds are refused would spend its time in the first error.
#[test]
fn each_target_takes_its_seeds_and_survives_damage_to_them() {
    let targets =
        [FRAMES, BATCHES, AVRO, PROTOBUF, JSON, XML, PLAIN, SCHEMAS, REGISTRY_SCHEMAS, TYPES, JOB_FILES, POSITIONS];
    let mut random = fastrand::Rng::with_seed(1);
    for target in targets {
        assert_eq!(target.words().is_empty(), target.sources.is_empty());
        for seed in (target.seeds)() {
            assert!((target.run)(&seed), "{}", seed.escape_ascii());
            for _ in 0..10 {
                let (mut damaged, at) = (seed.clone(), random.usize(..seed.len()));
                damaged[at] = seed[random.usize(..seed.len())];
                (target.run)(&damaged);
            }
        }
    }
}
