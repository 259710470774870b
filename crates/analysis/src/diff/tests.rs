//! Verdicts on made-up durations, whose right answers can be read off the figures.

use super::measure::{HeldUp, Measure};
use super::noise::Noise;
use super::row::{Cell, Judge, Row, Verdict};
use super::table::Entry;
use crate::statistics::{Durations, ExactBudget, Statistics};
use crate::tables::Shape;

/// Pairs of a number of launches and the microseconds that each took.
type Launches<'a> = &'a [(u64, u64)];

fn statistics(launches: Launches) -> Statistics {
    let (mut durations, mut budget) = (Durations::default(), ExactBudget::default());
    for &(count, micros) in launches {
        (0..count).for_each(|_| durations.add(micros * 1000, 1, &mut budget));
    }
    Statistics::of(&[&durations])
}

fn cell(old: &[Launches], new: &[Launches], noise: Noise) -> Cell {
    let side = |runs: &[Launches]| {
        runs.iter().map(|run| Measure::of(&statistics(run), HeldUp::default(), noise)).collect()
    };
    let medians_ns = [old, new].map(|runs| statistics(runs[0]).p50_ns);
    Cell { shape: Shape::default(), old: side(old), new: side(new), medians_ns }
}

/// Judges with a limit of 10%.
fn judge(cells: &[Cell], noise: Noise) -> Row {
    let runs = [cells[0].old.len(), cells[0].new.len()];
    let judge = Judge { noise, least_ns: 0.0, limit: Some(0.1), compare_totals: true, runs };
    judge.row("k", &cells.iter().collect::<Vec<_>>())
}

/// The verdict, and the certain change to the nearest ten percent.
fn verdict(old: &[Launches], new: &[Launches], noise: Noise) -> (Verdict, i64) {
    let row = judge(&[cell(old, new, noise)], noise);
    let certain = row.certain_percent.unwrap();
    assert_eq!(row.regression, certain > 10.0);
    (row.verdict, (certain / 10.0).round() as i64 * 10)
}

#[test]
fn slow_launches_among_fast_ones_are_uncertain_only_on_shared_cores() {
    let (old, new): (Launches, Launches) = (&[(100, 1000)], &[(20, 1000), (80, 3000)]);
    assert_eq!(verdict(&[old], &[new], Noise::SHARED), (Verdict::Uncertain, 0));
    assert_eq!(verdict(&[old], &[new], Noise::DEDICATED), (Verdict::Slower, 160));
}

#[test]
fn a_change_of_every_launch_counts_in_both_directions() {
    let (fast, slow): (Launches, Launches) = (&[(20, 1000)], &[(20, 2000)]);
    assert_eq!(verdict(&[fast], &[slow], Noise::SHARED), (Verdict::Slower, 100));
    assert_eq!(verdict(&[slow], &[fast], Noise::SHARED), (Verdict::Faster, -50));
}

#[test]
fn one_launch_proves_less_than_many() {
    assert_eq!(
        verdict(&[&[(1, 10_000)]], &[&[(1, 18_000)]], Noise::SHARED),
        (Verdict::Uncertain, 0)
    );
    assert_eq!(
        verdict(&[&[(1, 10_000)]], &[&[(1, 30_000)]], Noise::SHARED),
        (Verdict::Slower, 200)
    );
}

#[test]
fn tiny_launches_count_by_their_number_alone() {
    assert_eq!(verdict(&[&[(1000, 3)]], &[&[(1000, 9)]], Noise::SHARED), (Verdict::Uncertain, 0));
    assert_eq!(verdict(&[&[(1000, 3)]], &[&[(3000, 3)]], Noise::SHARED), (Verdict::MoreOften, 200));
}

#[test]
fn a_slow_tail_is_a_regression_but_a_stray_launch_is_not() {
    let old: Launches = &[(2000, 50)];
    let row =
        judge(&[cell(&[old], &[&[(1990, 50), (10, 10_050)]], Noise::DEDICATED)], Noise::DEDICATED);
    assert!(row.regression && row.each.slow_tail, "{row:?}");
    assert_eq!(
        verdict(&[old], &[&[(1999, 50), (1, 100_000)]], Noise::DEDICATED),
        (Verdict::Uncertain, 0)
    );
}

/// Each run is given by the microseconds of its 4 fastest launches and of the other 36.
fn of_five_runs(old: [[u64; 2]; 5], new: [[u64; 2]; 5]) -> (Verdict, i64) {
    let runs = [old, new].map(|runs| runs.map(|[fastest, others]| [(4, fastest), (36, others)]));
    let [old, new] = runs.each_ref().map(|runs| runs.each_ref().map(|run| &run[..]));
    verdict(&old, &new, Noise::SHARED)
}

#[test]
fn one_slow_or_fast_run_of_five_decides_nothing() {
    let old = [[800, 840], [1500, 1700], [420, 430], [810, 850], [805, 830]];
    let slower = [[990, 1020], [510, 520], [985, 1010], [2000, 2100], [1000, 1030]];
    assert_eq!(of_five_runs(old, slower), (Verdict::Slower, 20));
    assert_eq!(of_five_runs(old, [[810, 845]; 5]), (Verdict::Same, 0));
    let unsteady = [[990, 1020], [700, 720], [985, 1010], [800, 830], [1000, 1030]];
    assert_eq!(of_five_runs(old, unsteady), (Verdict::Uncertain, 0));
}

#[test]
fn a_few_launches_with_more_cores_are_no_change() {
    assert_eq!(of_five_runs([[420, 840]; 5], [[800, 800]; 5]), (Verdict::Same, 0));
    assert_eq!(of_five_runs([[840, 860]; 5], [[520, 1030]; 5]).0, Verdict::Slower);
}

#[test]
fn the_fastest_launches_decide_when_the_others_are_unsteady() {
    let old = [[5700, 7100], [5800, 11_000], [5700, 13_500], [5800, 9000], [5750, 10_000]];
    let new = [[6900, 12_000], [7000, 9500], [6950, 14_000], [7000, 13_000], [6900, 10_500]];
    assert_eq!(of_five_runs(old, new), (Verdict::Slower, 20));
}

#[test]
fn a_slow_tail_in_every_run_is_certain_on_shared_cores_too() {
    let (old, new): (Launches, Launches) = (&[(100, 1000)], &[(90, 1000), (10, 6000)]);
    assert_eq!(verdict(&[old; 3], &[new; 3], Noise::SHARED), (Verdict::Slower, 50));
}

#[test]
fn a_slower_trivial_launch_does_not_stand_for_the_heavy_ones() {
    let (old, new): (Launches, Launches) = (&[(50, 100), (50, 9000)], &[(50, 200), (50, 9000)]);
    assert_eq!(verdict(&[old; 5], &[new; 5], Noise::SHARED), (Verdict::Same, 0));
}

#[test]
fn launches_are_compared_only_with_those_of_their_shape() {
    let noise = Noise::DEDICATED;
    let small = cell(&[&[(90, 100)]], &[&[(10, 100)]], noise);
    let large = cell(&[&[(10, 1000)]], &[&[(90, 1000)]], noise);
    let row = judge(&[small, large], noise);
    assert_eq!(
        (row.each.verdict, row.each.change_percent, row.regression),
        (Verdict::Same, Some(0.0), true)
    );
}

#[test]
fn a_launch_that_a_compilation_held_up_is_no_regression() {
    let noise = Noise::SHARED;
    let held_up = HeldUp { count: 3, total_ns: 900_000_000 };
    let mut cold = cell(&[&[(5, 7000)][..]; 3], &[&[(5, 7000)][..]; 3], noise);
    cold.new.fill(Measure::of(&statistics(&[(2, 7000), (3, 300_000)]), held_up, noise));
    let row = judge(&[cold], noise);
    assert_eq!((row.verdict, row.regression, row.new.held_up), (Verdict::Compiling, false, 3));
}

#[test]
fn builds_fail_the_gate_only_beyond_what_a_cold_cache_adds() {
    let noise = Noise::SHARED;
    let judge =
        Judge { noise, least_ns: 0.0, limit: Some(0.1), compare_totals: true, runs: [1, 1] };
    let fails = |builds| {
        let cells = vec![cell(&[&[(8, 5000)]], &[&[(builds, 400_000)]], noise)];
        let entry = Entry { name: "clBuildProgram".into(), cells, ..Entry::default() };
        super::call_rows(&[entry], &judge)[0].regression
    };
    assert_eq!([16, 80].map(fails), [false, true]);
}
