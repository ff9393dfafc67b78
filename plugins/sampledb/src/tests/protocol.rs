//! The decision logic, over many orders of events.

use super::model::{BAD_IMAGE, Dice, Model};
use crate::{
    decide::{Step, View, decide},
    record::{Member, Record},
};

const SEEDS: u64 = 300;
const EVENTS: usize = 1500;

/// Crashes, late and lost messages, stale and plainly wrong views, scaling and upgrades, all while clients write.
fn storm(seed: u64, decide: fn(&Record, &View) -> Step, lose_volumes: bool) -> Result<Model, String> {
    let mut dice = Dice(seed);
    let mut model = Model::new(1 + dice.below(4) as Member, decide);
    // Half of the storms break over a database that is already whole.
    for _ in 0..dice.below(2) * 12 {
        model.calm_round();
    }
    let mut views = vec![(model.records.len() - 1, model.view(model.record()))];
    for _ in 0..EVENTS {
        let member = dice.below(model.record().members.last().map_or(1, |&last| usize::from(last) + 1)) as Member;
        let latest = model.records.len() - 1;
        let orders = model.unfinished_orders();
        let order = (!orders.is_empty()).then(|| orders[orders.len() - 1 - dice.below(orders.len().min(2))]);
        match dice.below(200) {
            0..30 => model.write(member),
            30..55 => model.acknowledge(member)?,
            55..80 => model.replicate(member, 1 + dice.below(4)),
            80..100 => model.deliver(member, latest - dice.below(latest + 1).min(dice.below(3))),
            100..112 => model.start(member),
            112..115 => model.crash(member),
            115..140 => order.into_iter().for_each(|order| model.advance_order(order)),
            140 => order.into_iter().for_each(|order| model.expire_order(order)),
            141..155 => model.now_ms += 9000,
            155..190 => {
                let mut view = model.view(model.record());
                // A member that is cut off from the API server looks dead and runs on.
                if dice.below(3) == 0 {
                    view.ready.remove(&model.record().primary);
                }
                model.pass(latest, &view);
                views.push((latest, view));
            }
            190..197 => {
                let (version, view) = views[views.len() - 1 - dice.below(views.len().min(8))].clone();
                model.pass(version, &View { now_ms: model.now_ms, ..view });
            }
            197 => model.size = 1 + dice.below(5) as Member,
            198 => model.image = [0, 1, 2, BAD_IMAGE][dice.below(4)],
            _ if lose_volumes && dice.below(3) == 0 => model.lose_volume(member),
            _ => {}
        }
        model.check()?;
    }
    Ok(model)
}

fn settle(model: &mut Model, mut each_round: impl FnMut(&Model)) {
    for _ in 0..150 {
        model.calm_round();
        model.check().unwrap();
        each_round(model);
    }
}

fn assert_healthy(model: &mut Model, context: &str) {
    assert_eq!(model.calm_round(), Step::Rest, "{context}");
    let (record, view) = (model.record(), model.view(model.record()));
    let healthy = record.proven && view.ready.len() == usize::from(model.size) && view.ready == record.members;
    assert!(healthy && view.outdated.is_empty(), "{context}: {record} {view:?}");
    assert_eq!(record.partner.is_some(), model.size > 1, "{context}: {record}");
}

fn running(size: Member) -> Model {
    let mut model = Model::new(size, decide);
    settle(&mut model, |_| {});
    assert_healthy(&mut model, "at the start");
    model
}

fn down(model: &Model) -> usize {
    model.record().members.len() - model.view(model.record()).ready.len()
}

#[test]
fn no_order_of_events_loses_an_acknowledged_write_or_lets_two_members_acknowledge() {
    let (mut writes, mut failovers) = (0, 0);
    for seed in 0..SEEDS {
        let model = storm(seed, decide, seed % 2 == 0).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        for pair in model.records.windows(2) {
            assert!(pair[1].members.contains(&pair[0].primary), "seed {seed}: the primary was removed");
            let goes_alone = pair[0].partner.is_some() && pair[1].partner.is_none();
            assert!(!goes_alone || pair[1].members.len() <= 2, "seed {seed}: a write could be on one volume only");
            assert_eq!(pair[1].to_string().parse().as_ref(), Ok(&pair[1]), "seed {seed}");
        }
        writes += model.acknowledged.len() as u64;
        failovers += model.record().term - 1;
    }
    assert!(writes > 10 * SEEDS && failovers > SEEDS, "too tame: {writes} writes and {failovers} failovers");
}

#[test]
fn the_model_catches_a_promotion_without_proof() {
    let reckless = |record: &Record, view: &View| decide(&Record { proven: true, ..record.clone() }, view);
    assert!((0..SEEDS).any(|seed| storm(seed, reckless, false).is_err()));
}

#[test]
fn once_the_faults_stop_the_database_becomes_what_the_spec_asks_for() {
    for seed in 0..SEEDS / 2 {
        let mut model = storm(seed, decide, false).unwrap();
        model.image = 3;
        settle(&mut model, |_| {});
        assert_healthy(&mut model, &format!("seed {seed}"));
    }
}

#[test]
fn an_upgrade_restarts_one_member_at_a_time_and_switches_over_once() {
    for size in 1..=10 {
        let mut model = running(size);
        model.image = 1;
        settle(&mut model, |model| {
            let ready = model.view(model.record()).ready;
            assert!(down(model) <= 1);
            assert!(size == 1 || ready.contains(&model.record().primary), "the primary was restarted");
            assert!(model.record().partner.is_none_or(|partner| ready.contains(&partner)), "commits were held up");
        });
        assert_healthy(&mut model, &format!("size {size}"));
        assert_eq!(model.record().term, if size == 1 { 1 } else { 2 });
    }
}

#[test]
fn a_bad_image_stops_at_the_first_member_and_reverting_recovers() {
    for size in 1..=5 {
        let mut model = running(size);
        model.image = BAD_IMAGE;
        settle(&mut model, |_| {});
        assert_eq!((down(&model), model.record().term), (1, 1), "size {size}");
        model.image = 0;
        settle(&mut model, |model| assert!(down(model) <= 1));
        assert_healthy(&mut model, &format!("size {size}"));
        assert_eq!(model.record().term, 1);
    }
}

#[test]
fn a_primary_that_loses_its_volume_is_replaced_and_rejoins_with_the_data() {
    let mut model = running(3);
    model.write(0);
    model.replicate(1, 1);
    model.acknowledge(0).unwrap();
    model.lose_volume(0);
    settle(&mut model, |_| {});
    assert_healthy(&mut model, "afterwards");
    assert_eq!((model.record().primary, model.acknowledged.len()), (1, 1));
    assert_eq!(model.nodes[0].log.as_ref(), Some(&model.acknowledged));
}

#[test]
fn the_primary_never_gives_way_to_a_partner_that_only_looks_alive() {
    let mut model = running(3);
    model.image = 1;
    while model.view(model.record()).outdated.len() > 1 || down(&model) > 0 {
        model.calm_round();
    }
    let (view, partner) = (model.view(model.record()), model.record().partner.unwrap());
    model.crash(partner);
    for _ in 0..10 {
        model.deliver(0, model.records.len() - 1);
        model.unfinished_orders().into_iter().for_each(|order| model.advance_order(order));
        let order = model.view(model.record()).order;
        model.pass(model.records.len() - 1, &View { order, ..view.clone() });
    }
    assert_eq!(model.record().primary, 0);
}
