//! How long a test waits for its gateway.

use std::time::Instant;

fn main() {
    let start = |_| {
        let started = Instant::now();
        let _gateway = psigw::Gateway::builder()
            .start()
            .expect("the demo catalog starts");
        started.elapsed()
    };
    let mut times: Vec<_> = (0..101).map(start).collect();
    let first = times[0];
    times.sort();
    println!(
        "starting an embedded gateway: {first:.1?} the first time, {:.1?} at the median",
        times[50]
    );
}
