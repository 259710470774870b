//! The advice about short launches, whose thresholds a loaded machine would blur in a real run.

use crate::{Analysed, pick};
use clprof_scenes::{Trace, US};
use serde_json::{Value, json};

fn rules(round: impl Fn(&mut Trace)) -> Vec<Value> {
    let mut trace = Trace::new();
    (0..1000).for_each(|_| round(&mut trace));
    let rules = pick(&trace.exit().json()["advice"], &["rule"]);
    rules.as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

#[test]
fn sampling_is_suggested_for_dense_launches_until_it_is_used() {
    let suggested = |kernel_ns, sampled: bool| {
        let round = |trace: &mut Trace| {
            trace.kernel("k", 64, kernel_ns);
            if sampled {
                trace.launch("opencl.untimed", "k", None, json!({}));
            }
        };
        rules(round).contains(&json!("timing-overhead"))
    };
    assert!(suggested(2 * US, false));
    assert!(!suggested(2 * US, true) && !suggested(200 * US, false));
}

#[test]
fn the_gap_after_a_read_back_is_not_put_down_to_short_launches() {
    let round = |reads_back: bool| {
        move |trace: &mut Trace| {
            trace.kernel("k", 64, 5 * US);
            if reads_back {
                let with = json!({"bytes": 4, "direction": "device_to_host", "blocking": true});
                trace.command(
                    "clEnqueueReadBuffer",
                    "opencl.transfer",
                    "read_buffer",
                    Some(US),
                    with,
                );
            }
            trace.now += 60 * US;
        }
    };
    assert_eq!(rules(round(true)), ["read-back-in-loop"]);
    assert_eq!(rules(round(false)), ["launch-bound"]);
}
